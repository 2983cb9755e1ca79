//! Turns YAML events into values. It reads events, not a deserialised tree, to keep each key's line and to leave a
//! scalar such as `3.10` or `007` as it was written: these become file names and commands' parameters.

use std::collections::HashMap;

use serde_json::{Map, Number, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput};

use super::{Entry, LIMIT};

const DEEPEST: usize = 100;

/// The top-level keys of a block whose first line follows line `fence_line` of its file.
pub(super) fn entries(text: &str, fence_line: usize) -> Result<Vec<Entry>, String> {
    let parser = Parser::new_from_str(text);
    let mut reader = Reader { parser, fence_line, line: fence_line, anchors: HashMap::new(), weight: 0 };
    let entries = match reader.next()? {
        None => return Ok(Vec::new()),
        Some(Event::MappingStart { .. }) => reader.mapping(0)?,
        Some(_) => return Err(reader.fault("the front matter must be lines of `key: value`")),
    };
    match reader.next()? {
        None => Ok(entries),
        Some(_) => Err(reader.fault("the front matter holds a second YAML document")),
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    fence_line: usize,
    line: usize,
    anchors: HashMap<usize, (Value, usize)>,
    /// The size of what was built so far. Aliases could otherwise make gigabytes of a few lines.
    weight: usize,
}

impl<'a> Reader<'a> {
    fn fault(&self, cause: &str) -> String {
        format!("line {}: {cause}", self.line)
    }

    /// The start of the next value, or `None` where the list, mapping or text ends.
    fn next(&mut self) -> Result<Option<Event<'a>>, String> {
        for parsed in &mut self.parser {
            let (event, span) = parsed.map_err(|error| {
                format!("line {}: not valid YAML: {}", self.fence_line + error.marker().line(), error.info())
            })?;
            self.line = self.fence_line + span.start.line();
            match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                event if event.is_node() => return Ok(Some(event)),
                _ => {}
            }
        }
        Ok(None)
    }

    fn mapping(&mut self, depth: usize) -> Result<Vec<Entry>, String> {
        let mut entries = Vec::new();
        while let Some(event) = self.next()? {
            let key = event.scalar().ok_or_else(|| self.fault("a key must be plain text"))?.0.to_owned();
            self.weight += key.len();
            let line = self.line;
            let value = self.next()?.map_or(Ok(Value::Null), |event| self.value(&event, depth + 1))?;
            entries.push(Entry { key, value, line });
        }
        Ok(entries)
    }

    fn value(&mut self, event: &Event, depth: usize) -> Result<Value, String> {
        if depth > DEEPEST || self.weight > 8 * LIMIT {
            return Err(self.fault("the front matter is nested too deeply, or its aliases repeat too much"));
        }
        let weight_before = self.weight;
        self.weight += 8;
        let value = match event {
            Event::Scalar { value, style, .. } => {
                self.weight += value.len();
                if matches!(style, ScalarStyle::Plain { .. }) { typed(value) } else { value.as_ref().into() }
            }
            Event::SequenceStart { .. } => {
                let mut list = Vec::new();
                while let Some(event) = self.next()? {
                    list.push(self.value(&event, depth + 1)?);
                }
                Value::Array(list)
            }
            Event::MappingStart { .. } => {
                let mut map = Map::new();
                for Entry { key, value, line } in self.mapping(depth)? {
                    if map.get(&key).is_some_and(|earlier| *earlier != value) {
                        return Err(format!("line {line}: `{key}` is given twice"));
                    }
                    map.insert(key, value);
                }
                Value::Object(map)
            }
            alias => {
                let known = alias.alias_id().and_then(|id| self.anchors.get(&id));
                let (value, weight) =
                    known.ok_or_else(|| self.fault("an alias must follow its anchor's whole value"))?;
                if depth + height(value) > DEEPEST {
                    return Err(self.fault("the front matter is nested too deeply"));
                }
                self.weight += weight;
                return Ok(value.clone());
            }
        };
        if let Some(id) = event.anchor_id() {
            let weight = self.weight - weight_before;
            self.weight += weight;
            self.anchors.insert(id, (value.clone(), weight));
        }
        Ok(value)
    }
}

fn height(value: &Value) -> usize {
    match value {
        Value::Array(list) => 1 + list.iter().map(height).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

fn typed(plain: &str) -> Value {
    match plain {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ if !plain.starts_with(|c: char| c.is_ascii_digit() || c == '-') => plain.into(),
        _ => {
            plain.parse::<Number>().ok().filter(|n| n.to_string() == plain).map_or_else(|| plain.into(), Value::Number)
        }
    }
}
