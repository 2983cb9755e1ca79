//! What an agent may do, and the words for what it may not. A pattern is a command in which `*` stands for any text.

use std::path::{Component, Path, PathBuf};

use super::excerpt;
use crate::diagnostic::Diagnostic;
use crate::document::Field;

/// What editing a project takes: programs that look at files or move them about, and start no other program.
const FILE_COMMANDS: &str = "basename,cat,cd,cmp,cp,cut,date,diff,dirname,echo,false,git diff,git log,git ls-files,\
    git rev-parse,git show,git status,grep,head,ls,mkdir,mv,printf,pwd,rm,rmdir,seq,sleep,stat,tail,tee,test,touch,tr,\
    true,uniq,wc";

/// Reads one entry of a `commands` list. One that would allow any program is refused, since pipelines have such lists.
pub fn read_command(field: &Field) -> Option<String> {
    check_command(field.str()?).map_or_else(|problem| field.reject(problem), Some)
}

pub fn check_command(pattern: &str) -> Result<String, Diagnostic> {
    let pattern = pattern.trim();
    if pattern.split_whitespace().next().is_none_or(|program| program.contains(['*', '?'])) {
        let help = "write one such as \"cargo test *\"; only `bypass_permissions` in your own config.toml allows all";
        return Err(Diagnostic::new("a command must start with the name of a program").help(help));
    }
    if pattern.contains(['(', ')', '\n']) {
        return Err(Diagnostic::new("a command cannot hold brackets or a line break").help("put `*` in their place"));
    }
    Ok(pattern.to_owned())
}

#[derive(Debug, Clone, PartialEq)]
pub enum Permissions {
    /// Nothing: a model that only answers.
    None,
    /// Edits in these folders, and commands that match one of these patterns.
    Project {
        folders: Vec<PathBuf>,
        commands: Vec<String>,
    },
    Bypass,
}

/// Something that an agent asked for and may not do.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Denial<'a> {
    /// The node could list it.
    Command(&'a str),
    /// No pipeline can allow it.
    Other(&'a str),
}

impl Denial<'_> {
    /// In words, with the line that would allow it.
    pub fn explain(self, agent: &str) -> String {
        match self {
            Self::Command(command) => {
                let pattern = pattern_for(command);
                format!("`{}` was denied; to allow it, add `commands = [{pattern:?}]` to the node", excerpt(command))
            }
            Self::Other(what) => format!(
                "`{}` was denied; only `bypass_permissions = true` under [agents.{agent}] in config.toml allows it",
                excerpt(what)
            ),
        }
    }
}

impl Permissions {
    /// For one command, which the runtime has already cut out of its shell line.
    pub fn deny_command<'c>(&self, command: &'c str) -> Option<Denial<'c>> {
        let command = command.trim();
        let runs = |program| command.strip_prefix(program).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
        match self {
            Self::Bypass => None,
            Self::None => Some(Denial::Other(command)),
            Self::Project { commands, .. } if commands.iter().any(|pattern| matches(pattern, command)) => None,
            Self::Project { .. } if !FILE_COMMANDS.split(',').any(runs) => Some(Denial::Command(command)),
            Self::Project { .. } => {
                let stays_inside = |word: &String| word == "/dev/null" || self.reaches(Path::new(word));
                let inside = command != "cd" && words(command).is_some_and(|words| words.iter().all(stays_inside));
                (!inside).then_some(Denial::Other(command))
            }
        }
    }

    /// For a whole shell line: the first of its commands that may not run.
    pub fn deny_line<'l>(&self, line: &'l str) -> Option<Denial<'l>> {
        match split(line) {
            Some(commands) => commands.into_iter().find_map(|command| self.deny_command(command)),
            None => (*self != Self::Bypass).then_some(Denial::Other(line)),
        }
    }

    /// Whether a path, absolute or from the project, is one that the agent may read and change. Links are not followed.
    pub fn reaches(&self, path: &Path) -> bool {
        match self {
            Self::None => false,
            Self::Bypass => true,
            Self::Project { folders, .. } => {
                let climbs = path.components().any(|part| part == Component::ParentDir);
                !climbs && (path.is_relative() || folders.iter().any(|folder| path.starts_with(folder)))
            }
        }
    }
}

/// The words of a command that could be paths, without their quotes. `None` if the shell would expand one.
fn words(command: &str) -> Option<Vec<String>> {
    // What follows the first line of a here-document is its text.
    let command = command.lines().next().filter(|first| first.contains("<<")).unwrap_or(command);
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut characters = command.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('\''), _) => word.push(character),
            (_, '\\') => word.extend(characters.next()),
            (_, '$' | '`') => return None,
            (None, '~') if word.is_empty() => return None,
            (None, '\'' | '"') => quote = Some(character),
            (None, ' ' | '\t' | '\n' | '<' | '>' | '=' | '{' | '}' | ',') => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    Some(words)
}

/// The simple commands of a shell line, or `None` if it has a substitution, which could hide another.
fn split(line: &str) -> Option<Vec<&str>> {
    let (mut commands, mut start, mut quote, mut previous) = (Vec::new(), 0, None, ' ');
    let mut characters = line.char_indices();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(characters.next()),
            (_, '`') | (None, '(' | '#') => return None,
            (_, '(' | '\'') if previous == '$' => return None,
            (None, '<') if previous == '<' => return None,
            (None, '\'' | '"') => quote = Some(character),
            (None, '&') if previous == '>' => {}
            (None, ';' | '&' | '|' | '\n') => {
                commands.push(line[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
        previous = character;
    }
    commands.push(line[start..].trim());
    commands.retain(|command| !command.is_empty());
    quote.is_none().then_some(commands)
}

/// A final ` *` also matches no arguments at all.
fn matches(pattern: &str, command: &str) -> bool {
    if pattern.strip_suffix(" *") == Some(command) {
        return true;
    }
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == command };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = command.strip_prefix(head).and_then(|rest| rest.strip_suffix(tail));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

/// The program and, where it has one, its subcommand.
fn pattern_for(command: &str) -> String {
    let mut words = command.split_whitespace();
    let program = words.next().unwrap_or_default();
    let subcommand = words.next().filter(|word| word.starts_with(char::is_alphabetic));
    let subcommand = subcommand.filter(|word| word.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)));
    subcommand.map_or_else(|| format!("{program} *"), |word| format!("{program} {word} *"))
}

#[cfg(test)]
mod tests {
    use super::Denial::{Command, Other};
    use super::*;

    fn allowing(commands: &[&str]) -> Permissions {
        let commands = commands.iter().map(|&command| command.into()).collect();
        Permissions::Project { folders: vec!["/my project".into()], commands }
    }

    #[test]
    fn a_line_runs_only_if_each_of_its_commands_may() {
        let permissions = allowing(&["cargo test *", "make * check"]);
        for (line, denial) in [
            ("cargo test", None),
            ("cargo test --lib 2>&1 | tail -5", None),
            ("make -j2 check && echo 'a; b' > out.md", None),
            ("cargo testify", Some(Command("cargo testify"))),
            ("make check install", Some(Command("make check install"))),
            ("cargo test; curl example.com", Some(Command("curl example.com"))),
            ("cargo test & sh x\nls", Some(Command("sh x"))),
            ("category", Some(Command("category"))),
        ] {
            assert_eq!(permissions.deny_line(line), denial, "{line}");
        }
        for line in ["cargo test $(sh x)", "echo \"`sh x`\"", "cat <(sh x)", "echo 'open", "echo #'\nsh x\n#'"] {
            assert_eq!(permissions.deny_line(line), Some(Other(line)));
            assert_eq!(Permissions::Bypass.deny_line(line), None);
        }
    }

    #[test]
    fn a_file_command_stays_in_the_project() {
        let inside = [
            "ls '/my project/src' 2>/dev/null",
            r"cd /my\ project",
            "git diff main..HEAD~1",
            "echo 'costs $5, see /docs' > a.md",
            "cat > a.md <<EOF\n/etc\nEOF",
        ];
        let outside =
            ["echo x >../out", "cat '/etc/hosts'", "rm '/my project2'", "ls ~", "cd", "rm \"$X\"", "cp a {b,/c}"];
        for command in inside {
            assert_eq!(allowing(&[]).deny_command(command), None, "{command}");
            assert_eq!(Permissions::None.deny_command(command), Some(Other(command)));
        }
        for command in outside {
            assert_eq!(allowing(&[]).deny_command(command), Some(Other(command)));
        }
    }

    #[test]
    fn the_line_that_a_denial_offers_allows_the_command() {
        for (command, pattern) in [("cargo test --lib", "cargo test *"), ("make", "make *"), ("ruff -q .", "ruff *")] {
            assert!(Command(command).explain("a").contains(&format!("commands = [\"{pattern}\"]")));
            assert_eq!(allowing(&[pattern]).deny_command(command), None);
        }
    }

    #[test]
    fn no_pattern_allows_every_program() {
        for pattern in ["*", " * x", "c*", "", "ls) Bash(*"] {
            assert!(check_command(pattern).is_err(), "{pattern}");
        }
    }
}
