//! Readers of the values that several commands take.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use sluice_core::workflow::facts::Provider;
use strum::VariantNames;

/// Reads one of an enum's words. The help lists them, and so does the answer to any other.
pub fn one_of<T>(words: impl Into<PossibleValuesParser>) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    words.into().try_map(|word| word.parse::<T>())
}

pub fn provider() -> impl TypedValueParser<Value = Provider> {
    one_of(Provider::VARIANTS)
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
