//! Reads what another program has added to a file.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// Of more than this, only the end is read.
const MOST: u64 = 4 << 20;

pub struct Tail {
    path: PathBuf,
    offset: u64,
}

impl Tail {
    pub fn from_start(path: PathBuf) -> Self {
        Self { path, offset: 0 }
    }

    pub fn from_end(path: PathBuf) -> Self {
        Self { offset: fs::metadata(&path).map_or(0, |file| file.len()), path }
    }

    /// The whole lines that are new since the last read. A file that is missing has none.
    pub fn read(&mut self) -> String {
        self.try_read().unwrap_or_default()
    }

    fn try_read(&mut self) -> std::io::Result<String> {
        let file = File::open(&self.path)?;
        let length = file.metadata()?.len();
        // A file that has shrunk was started again.
        let start = if length < self.offset { 0 } else { self.offset }.max(length.saturating_sub(MOST));
        let mut bytes = vec![0; (length - start) as usize];
        file.read_exact_at(&mut bytes, start)?;
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1));
        self.offset = start + bytes.len() as u64;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_whole_line_is_read_once_also_after_the_file_starts_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        fs::write(&path, "old\n").unwrap();
        let mut tail = Tail::from_end(path.clone());
        for (content, new) in [("old\none\ntw", "one\n"), ("old\none\ntwo\n", "two\n"), ("new\n", "new\n")] {
            fs::write(&path, content).unwrap();
            assert_eq!([tail.read(), tail.read()], [new, ""]);
        }
    }
}
