//! Reads the YAML block that opens an artifact. Models write it loosely, so spelling is forgiven; doubt is not.

mod grade;
mod yaml;

use serde_json::Value;

pub use grade::Grade;

/// The most bytes of front matter that a file may have, fences included.
pub const LIMIT: usize = 1 << 20;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FrontMatter {
    entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq)]
struct Entry {
    key: String,
    value: Value,
    /// In the file, from 1.
    line: usize,
}

impl FrontMatter {
    /// The value of a key, in any letter case and with `-`, `_` or camelCase.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// Keys as they were written, in the order of the file.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.entries.iter().map(|entry| (entry.key.as_str(), &entry.value))
    }

    fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| same_key(&entry.key, key))
    }
}

pub fn same_key(a: &str, b: &str) -> bool {
    same_word(meaning(a), meaning(b))
}

/// The contract's key for another word that models use for it.
fn meaning(key: &str) -> &str {
    let synonyms = [("completionrate", "completion"), ("blockinggap", "blocking_gaps")];
    synonyms.into_iter().find(|(synonym, _)| same_word(key, synonym)).map_or(key, |(_, meant)| meant)
}

fn same_word(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

fn letters(word: &str) -> impl Iterator<Item = char> {
    word.chars().filter(|c| !matches!(c, '-' | '_' | ' ')).flat_map(char::to_lowercase)
}

/// Reads the start of a file, of which `LIMIT + 1` bytes are enough. A file with no opening fence has no keys.
pub fn parse(head: &[u8]) -> Result<FrontMatter, String> {
    if head.starts_with(b"\xff\xfe") || head.starts_with(b"\xfe\xff") {
        return Err("line 1: the file is UTF-16; save it as UTF-8".into());
    }
    let Some((block, fence_line)) = fenced(head)? else { return Ok(FrontMatter::default()) };
    let text = str::from_utf8(block).map_err(|error| {
        let line = fence_line + 1 + block[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
        format!("line {line}: the front matter is not UTF-8 text")
    })?;
    let mut entries = yaml::entries(text, fence_line)?;
    entries.iter_mut().for_each(grade::tidy);
    refuse_disagreement(&entries)?;
    refuse_hidden_gap(&entries, text, fence_line)?;
    Ok(FrontMatter { entries })
}

/// A whole file's front matter and what follows it, if it has any and that can be read.
pub fn split(text: &str) -> Option<(FrontMatter, &str)> {
    let (block, fence_line) = fenced(text.as_bytes()).ok()??;
    let lines = fence_line + block.iter().filter(|byte| **byte == b'\n').count() + 1;
    Some((parse(text.as_bytes()).ok()?, text.splitn(lines + 1, '\n').nth(lines).unwrap_or_default()))
}

/// What lies between the fences, and the line of the opening one.
fn fenced(head: &[u8]) -> Result<Option<(&[u8], usize)>, String> {
    let too_large = head.len() > LIMIT;
    let head = &head[..head.len().min(LIMIT)];
    let head = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head);
    let mut offset = 0;
    let mut opening = None;
    for (line, number) in head.split_inclusive(|byte| *byte == b'\n').zip(1..) {
        let cut_short = too_large && !line.ends_with(b"\n");
        match (opening, line.trim_ascii_end()) {
            (None, b"") => {}
            (None, b"---") => opening = Some((offset + line.len(), number)),
            (None, first) if first.starts_with(b"---\r") => {
                return Err(format!("line {number}: the lines end in CR alone; save the file with LF or CRLF"));
            }
            (None, _) => return Ok(None),
            (Some((start, number)), b"---" | b"...") if !cut_short => return Ok(Some((&head[start..offset], number))),
            (Some(_), _) => {}
        }
        offset += line.len();
    }
    match opening {
        None => Ok(None),
        Some((_, line)) if too_large => Err(format!("line {line}: the front matter does not end within 1 MiB")),
        Some((_, line)) => Err(format!("line {line}: the front matter has no closing `---`")),
    }
}

fn refuse_disagreement(entries: &[Entry]) -> Result<(), String> {
    let mut sorted: Vec<&Entry> = entries.iter().collect();
    sorted.sort_by(|a, b| letters(meaning(&a.key)).cmp(letters(meaning(&b.key))));
    match sorted.windows(2).find(|pair| same_key(&pair[0].key, &pair[1].key) && pair[0].value != pair[1].value) {
        Some([a, b]) => Err(format!("line {}: `{}` disagrees with `{}` on line {}", b.line, b.key, a.key, a.line)),
        _ => Ok(()),
    }
}

/// To YAML `- #12 needs a decision` is an empty entry and a comment, which would pass for no gap at all.
fn refuse_hidden_gap(entries: &[Entry], text: &str, fence_line: usize) -> Result<(), String> {
    let Some(gaps) = entries.iter().find(|entry| same_key(&entry.key, "blocking_gaps")) else { return Ok(()) };
    let end = entries.iter().map(|entry| entry.line).find(|line| *line > gaps.line).unwrap_or(usize::MAX);
    let hides = |(line, number): &(&str, usize)| match line.trim_start().strip_prefix("- ") {
        Some(entry) => entry.trim_start().starts_with('#'),
        // After the key, only `#12` is text: `# none` is a remark.
        None if *number == gaps.line => {
            (line.split_once(':').and_then(|(_, value)| value.trim_start().strip_prefix('#')))
                .is_some_and(|comment| comment.starts_with(char::is_alphanumeric))
        }
        None => false,
    };
    let mut lines = text.lines().zip(fence_line + 1..end).skip_while(|(_, number)| *number < gaps.line);
    lines
        .find(hides)
        .map_or(Ok(()), |(_, number)| Err(format!("line {number}: `#` starts a comment; put this gap in quotes")))
}

#[cfg(test)]
mod tests;
