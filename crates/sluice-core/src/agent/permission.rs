//! Which shell commands an agent may run. A pattern is a command in which `*` stands for any text.

use crate::diagnostic::Diagnostic;
use crate::document::Field;

/// What editing a project takes: programs that look at files or move them about, and start no other program.
const FILE_COMMANDS: &[&str] = &[
    "basename",
    "cat",
    "cd",
    "cmp",
    "cp",
    "cut",
    "date",
    "diff",
    "dirname",
    "echo",
    "false",
    "git diff",
    "git log",
    "git ls-files",
    "git rev-parse",
    "git show",
    "git status",
    "grep",
    "head",
    "ls",
    "mkdir",
    "mv",
    "printf",
    "pwd",
    "rm",
    "rmdir",
    "seq",
    "sleep",
    "stat",
    "tail",
    "tee",
    "test",
    "touch",
    "tr",
    "true",
    "uniq",
    "wc",
];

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
    Ok(pattern.to_owned())
}

#[derive(Debug, Clone, PartialEq)]
pub enum Permissions {
    /// Nothing: a model that only answers.
    None,
    /// Edits in the project, and commands that match one of these patterns.
    Project(Vec<String>),
    Bypass,
}

impl Permissions {
    /// Whether a command with no `;`, `|` or the like in it may run.
    pub fn allows(&self, command: &str) -> bool {
        let command = command.trim();
        match self {
            Self::None => false,
            Self::Bypass => true,
            Self::Project(patterns) => {
                let runs =
                    |program: &&str| command.strip_prefix(program).is_some_and(|r| r.is_empty() || r.starts_with(' '));
                FILE_COMMANDS.iter().any(runs) || patterns.iter().any(|pattern| matches(pattern, command))
            }
        }
    }

    /// The first command of a shell line that may not run, for a runtime that neither splits the line nor keeps it
    /// in the project. So a file command that names a path outside is refused too.
    pub fn first_refused<'l>(&self, line: &'l str) -> Option<&'l str> {
        let patterns = match self {
            Self::None => return Some(line),
            Self::Bypass => return None,
            Self::Project(patterns) => patterns,
        };
        let Some(commands) = split(line) else { return Some(line) };
        let listed = |command: &str| patterns.iter().any(|pattern| matches(pattern, command));
        commands.into_iter().find(|command| !listed(command) && (!self.allows(command) || names_outside(command)))
    }
}

fn names_outside(command: &str) -> bool {
    let bare = command.replace(['\'', '"', '\\'], "");
    let mut words = bare.split([' ', '\t', '<', '>', '=', '{', ',']).filter(|word| *word != "/dev/null");
    bare == "cd" || words.any(|word| word.starts_with(['/', '~']) || word.contains('$') || word.contains(".."))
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

/// A refused command in words, with the line that would allow it.
pub fn command_denial(command: &str) -> String {
    let command = command.trim().lines().next().unwrap_or_default();
    let mut words = command.split_whitespace();
    let program = words.next().unwrap_or_default();
    let subcommand = words.next().filter(|word| word.starts_with(char::is_alphabetic));
    let subcommand = subcommand.filter(|word| word.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)));
    let pattern = subcommand.map_or_else(|| format!("{program} *"), |word| format!("{program} {word} *"));
    format!("`{}` was denied; to allow it, add `commands = [{pattern:?}]` to the node", super::excerpt(command))
}

/// The same for anything else, which no pipeline can allow.
pub fn other_denial(what: &str, agent: &str) -> String {
    let what = super::excerpt(what);
    format!("`{what}` was denied; only `bypass_permissions = true` under [agents.{agent}] in config.toml allows it")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_runs_only_if_each_of_its_commands_may() {
        let permissions = Permissions::Project(vec!["cargo test *".into(), "make * check".into()]);
        for (line, refused) in [
            ("cargo test", None),
            ("cargo test --lib 2>&1 | tail -5", None),
            ("make -j2 check && echo 'a; b' > out.md", None),
            ("cargo testify", Some("cargo testify")),
            ("make check install", Some("make check install")),
            ("cargo test; curl example.com", Some("curl example.com")),
            ("cargo test & sh x\nls", Some("sh x")),
            ("category", Some("category")),
            ("echo x >../out", Some("echo x >../out")),
            ("cat '/etc/passwd'", Some("cat '/etc/passwd'")),
        ] {
            assert_eq!(permissions.first_refused(line), refused, "{line}");
        }
        for line in ["cargo test $(sh x)", "echo \"`sh x`\"", "cat <(sh x)", "echo 'open", "echo #'\nsh x\n#'"] {
            assert_eq!(permissions.first_refused(line), Some(line));
        }
    }

    #[test]
    fn the_line_that_a_denial_offers_allows_the_command() {
        for (command, pattern) in [("cargo test --lib", "cargo test *"), ("make", "make *"), ("ruff -q .", "ruff *")] {
            assert!(command_denial(command).contains(&format!("commands = [\"{pattern}\"]")));
            assert!(Permissions::Project(vec![pattern.into()]).allows(command));
        }
    }
}
