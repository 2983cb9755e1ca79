//! Content hashes that are safe to store: the same in every release and on every machine.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The first 128 bits of a BLAKE3 hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Digest(u128);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        blake3::hash(bytes.as_ref()).into()
    }

    /// Each field is prefixed with its length, so that `["ab", "c"]` and `["a", "bc"]` differ.
    pub fn of_fields(fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for field in fields {
            hasher.update(&(field.as_ref().len() as u64).to_le_bytes()).update(field.as_ref());
        }
        hasher.finalize().into()
    }

    /// One digest for several, in order.
    pub fn join(digests: impl IntoIterator<Item = Self>) -> Self {
        Self::of(digests.into_iter().flat_map(Self::to_bytes).collect::<Vec<u8>>())
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(u128::from_be_bytes(bytes))
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }

    /// Eight hex digits, for a name that people see.
    pub fn short(self) -> String {
        format!("{:08x}", self.0 >> 96)
    }

    /// Several times quicker than `{:032x}`, and a record holds many.
    fn with_hex<T>(self, then: impl FnOnce(&str) -> T) -> T {
        let digits = self.to_bytes().map(|byte| [byte >> 4, byte & 15].map(|half| b"0123456789abcdef"[half as usize]));
        then(str::from_utf8(digits.as_flattened()).unwrap_or_default())
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(u128::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index])))
    }
}

/// A count, to `join` with digests.
impl From<u32> for Digest {
    fn from(count: u32) -> Self {
        Self(count.into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_hex(|hex| f.write_str(hex))
    }
}

impl std::str::FromStr for Digest {
    type Err = std::num::ParseIntError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        // In halves, which is several times quicker than in 128 bits.
        let (high, low) = hex.split_at_checked(16).unwrap_or((hex, ""));
        Ok(Self(u128::from(u64::from_str_radix(high, 16)?) << 64 | u128::from(u64::from_str_radix(low, 16)?)))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_hex(|hex| serializer.serialize_str(hex))
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Hex)
    }
}

/// Reads one without a copy: a start reads thousands.
struct Hex;

impl serde::de::Visitor<'_> for Hex {
    type Value = Digest;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a digest in hex")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Digest, E> {
        text.parse().map_err(E::custom)
    }
}
