//! A pipeline's parameters: how they are declared, given on the command line, and turned into a run's name.

use serde::{Deserialize, Serialize};
use toml::de::DeValue;

use super::keys::{Fields, ParamKey};
use super::paths;
use crate::diagnostic::{Diagnostic, Report};
use crate::document::Field;

/// Names that templates and predicates already have, and CEL's reserved words that people might pick.
const TAKEN: [&str; 8] = ["front", "meets", "Outputs", "Upstream", "true", "false", "null", "in"];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Param {
    pub name: String,
    pub help: String,
    pub required: bool,
    pub value: ParamValue,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ParamValue {
    Text(String),
    List(Vec<String>),
    Bool(bool),
    Int(i64),
}

impl ParamValue {
    /// As a command sees it: a list has one entry on each line.
    pub fn to_env(&self) -> String {
        self.joined("\n")
    }

    /// As it is written after `-p name=`.
    pub fn to_argument(&self) -> String {
        self.joined(",")
    }

    fn joined(&self, separator: &str) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::List(entries) => entries.join(separator),
            Self::Bool(flag) => flag.to_string(),
            Self::Int(number) => number.to_string(),
        }
    }

    pub(super) fn read(field: &Field) -> Option<Self> {
        let Some(entries) = field.raw().is_array().then(|| field.elements()).flatten() else {
            return Self::read_scalar(field);
        };
        let entry = |entry: Field| match Self::read_scalar(&entry)?.to_env() {
            text if text.contains('\n') => entry.reject(Diagnostic::new("an entry of a list must be one line")),
            text => Some(text),
        };
        Some(Self::List(entries.filter_map(entry).collect()))
    }

    pub(super) fn read_scalar(field: &Field) -> Option<Self> {
        match field.raw() {
            DeValue::Boolean(flag) => Some(Self::Bool(*flag)),
            DeValue::Integer(_) => field.integer(i64::MIN..=i64::MAX).map(Self::Int),
            DeValue::String(text) if !text.contains('\0') => Some(Self::Text(text.to_string())),
            _ => field.reject(
                Diagnostic::new(format!("`{}` takes text, a whole number, `true` or `false`", field.key()))
                    .help("put any other value in quotes"),
            ),
        }
    }

    /// Reads an argument as a value of this one's type.
    fn parse_like(&self, argument: &str) -> Result<Self, &'static str> {
        Ok(match self {
            _ if argument.contains('\0') => return Err("text with no NUL character"),
            Self::Text(_) => Self::Text(argument.to_owned()),
            Self::List(_) => {
                let entries = argument.split([',', '\n']).map(str::trim).filter(|entry| !entry.is_empty());
                Self::List(entries.map(str::to_owned).collect())
            }
            Self::Bool(_) => Self::Bool(argument.trim().to_lowercase().parse().map_err(|_| "`true` or `false`")?),
            Self::Int(_) => Self::Int(argument.trim().parse().map_err(|_| "a whole number")?),
        })
    }
}

/// Whether a name can be that of a parameter, a matrix value or a `for_each` entry. Each becomes an environment
/// variable in lower case, which keeps it clear of `PATH` and its like, but not of the few that programs read so.
pub(super) fn check_name(name: &str) -> Result<(), Diagnostic> {
    let refuse = |why: &str| Err(Diagnostic::new(format!("`{name}` cannot be the name of a value")).help(why));
    let variable = name.to_ascii_lowercase();
    if !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_')
    {
        refuse("it is also a shell variable: start with a letter, then use letters, digits and `_`")
    } else if TAKEN.contains(&name) {
        refuse("templates or predicates already use this word")
    } else if ["http", "https", "ftp", "all", "no", "grpc"]
        .iter()
        .any(|kind| variable.strip_suffix("_proxy") == Some(kind))
        || ["npm_config_", "pnpm_config_", "yarn_"].iter().any(|prefix| variable.starts_with(prefix))
    {
        refuse("as an environment variable it would redirect or reconfigure the programs that nodes start")
    } else {
        Ok(())
    }
}

/// Reads `[params]`. A required parameter holds its own name, which stands in for it until it is given.
pub(super) fn declared(table: Option<Field>, report: &Report) -> Vec<Param> {
    let mut params: Vec<Param> = Vec::new();
    let mut variables = std::collections::HashSet::new();
    for field in table.and_then(|field| field.table()).iter().flat_map(|table| table.fields()) {
        let name = field.key();
        report.keep(check_name(name).map_err(|problem| problem.at(field.key_span())));
        if !variables.insert(name.to_ascii_lowercase()) {
            report.add(
                Diagnostic::new(format!("`{name}` differs from another parameter only in case")).at(field.key_span()),
            );
        }
        let keys = if field.raw().is_table() {
            field.table().map(|table| Fields::read(&table))
        } else {
            let help = format!("write `{name} = {{ default = ... }}`, or `{name} = {{}}` to require it");
            field.reject(Diagnostic::new("a parameter is declared by a table").help(help))
        };
        let keys = keys.unwrap_or_default();
        let default = keys.get(ParamKey::Default).and_then(|field| ParamValue::read(&field));
        let required = field.raw().is_table() && keys.get(ParamKey::Default).is_none();
        let value = match (default, keys.get(ParamKey::List).and_then(|field| field.bool()) == Some(true)) {
            (None, true) => ParamValue::List(vec![name.to_owned()]),
            (None, false) => ParamValue::Text(name.to_owned()),
            (Some(value @ ParamValue::List(_)), _) | (Some(value), false) => value,
            (Some(value), true) => ParamValue::List(vec![value.to_env()]),
        };
        let help = keys.get(ParamKey::Help).and_then(|field| field.string()).unwrap_or_default();
        params.push(Param { name: name.to_owned(), help, required, value });
    }
    params
}

/// Puts the command line's values in place of the defaults.
pub(super) fn apply(params: &mut [Param], given: &[(String, String)], checking: bool, report: &Report) {
    for (place, (name, argument)) in given.iter().enumerate() {
        let Some(param) = params.iter_mut().find(|param| param.name == *name) else {
            let problem = Diagnostic::new(format!("this pipeline has no parameter `{name}`"));
            report.add(problem.suggest(name, params.iter().map(|param| &param.name)));
            continue;
        };
        match param.value.parse_like(argument) {
            _ if given[..place].iter().any(|(earlier, value)| earlier == name && value != argument) => report
                .add(Diagnostic::new(format!("`{name}` is given twice")).help("a list is written with commas: `a,b`")),
            Ok(value) if param.required && value.to_env().trim().is_empty() => {
                report.add(Diagnostic::new(format!("the parameter `{name}` is required, and its value is empty")));
            }
            Ok(value) => param.value = value,
            Err(wanted) => report.add(Diagnostic::new(format!("`{name}` takes {wanted}, not `{argument}`"))),
        }
    }
    let missing = |param: &&Param| param.required && !checking && !given.iter().any(|(name, _)| *name == param.name);
    for Param { name, help, .. } in params.iter().filter(missing) {
        let about = if help.is_empty() { String::new() } else { format!(": {help}") };
        report.add(
            Diagnostic::new(format!("the parameter `{name}` is required{about}")).help(format!("add `-p {name}=...`")),
        );
    }
}

pub(super) fn run_name(pipeline: &str, params: &[Param], chosen: Option<&str>) -> Result<String, Diagnostic> {
    if let Some(name) = chosen {
        paths::check_id(name).map_err(|why| Diagnostic::new(format!("`{name}` cannot name a run: {why}")))?;
        return Ok(name.to_owned());
    }
    let values = params.iter().filter(|param| param.required).map(|param| param.value.joined("-"));
    Ok(paths::slug(&std::iter::once(pipeline.to_owned()).chain(values).collect::<Vec<_>>().join("-")))
}
