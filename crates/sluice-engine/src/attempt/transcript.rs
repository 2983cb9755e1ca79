//! What an attempt printed, in a file that only the user can read. Past a cap, the end is kept.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const CAP: u64 = 8 << 20;
const CUT_NOTICE: &str = "[sluice] earlier output was dropped: a transcript keeps only its end\n";

pub struct Transcript {
    path: PathBuf,
    /// With its length. It is opened at the first write, since most commands print nothing.
    file: Option<(File, u64)>,
}

impl Transcript {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), file: None }
    }

    pub fn write(&mut self, text: &str) -> Result<(), String> {
        self.append(text.as_bytes()).map_err(|error| format!("cannot write {}: {error}", self.path.display()))
    }

    pub fn length(&self) -> u64 {
        self.file.as_ref().map_or(0, |(_, length)| *length)
    }

    /// Drops what was written after it had this length.
    pub fn cut(&mut self, to: u64) {
        if let Some((_, length)) = self.file.as_mut().filter(|(file, length)| to < *length && file.set_len(to).is_ok())
        {
            *length = to;
        }
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (file, length) = match &mut self.file {
            Some(open) => open,
            unopened => unopened.insert(open(&self.path)?),
        };
        file.write_all(bytes)?;
        *length += bytes.len() as u64;
        if *length > CAP {
            // Half of the cap is kept, so that each byte is copied at most twice however long the flood.
            let mut end = vec![0; CAP as usize / 2];
            file.read_exact_at(&mut end, *length - CAP / 2)?;
            let whole_lines = end.iter().take(4096).position(|byte| *byte == b'\n').map_or(0, |newline| newline + 1);
            file.set_len(0)?;
            file.write_all(CUT_NOTICE.as_bytes())?;
            file.write_all(&end[whole_lines..])?;
            *length = file.metadata()?.len();
        }
        Ok(())
    }
}

fn open(path: &Path) -> io::Result<(File, u64)> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    let length = file.metadata()?.len();
    Ok((file, length))
}
