//! Patterns of node ids, in which `*` stands for any text.

/// What stands before a pattern's first `*`, and after its last.
pub(super) fn ends(pattern: &str) -> (&str, &str) {
    (pattern.split('*').next().unwrap_or_default(), pattern.rsplit('*').next().unwrap_or_default())
}

pub(super) fn matches(pattern: &str, id: &str) -> bool {
    if !pattern.contains('*') {
        return pattern == id;
    }
    let (start, end) = ends(pattern);
    let Some(middle) = id.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) else { return false };
    let mut parts = pattern[start.len()..pattern.len() - end.len()].split('*');
    parts.try_fold(middle, |rest, part| Some(&rest[rest.find(part)? + part.len()..])).is_some()
}

/// Whether some id matches both.
pub(super) fn can_meet(a: &str, b: &str) -> bool {
    if !a.contains('*') || !b.contains('*') {
        return matches(b, a) || matches(a, b);
    }
    let ((a_start, a_end), (b_start, b_end)) = (ends(a), ends(b));
    (a_start.starts_with(b_start) || b_start.starts_with(a_start)) && (a_end.ends_with(b_end) || b_end.ends_with(a_end))
}

/// A template with some of its actions turned into `*`.
pub(super) struct Masked {
    /// As long as the template, so that a place in one is the same place in the other.
    pub text: String,
    /// The actions that were taken out, with no spaces and without the name that they were found by.
    pub actions: String,
}

/// Masks the actions that read `.name`; with no name, all of them.
pub(super) fn mask(template: &str, name: Option<&str>) -> Masked {
    let field = name.map(|name| format!(".{name}"));
    let mut masked = Masked { text: String::new(), actions: String::new() };
    let mut rest = template;
    while let Some((start, length)) = rest.find("{{").and_then(|start| Some((start, rest[start..].find("}}")? + 2))) {
        let action = &rest[start..start + length];
        let reads = |field: &String| {
            action.split(field).skip(1).any(|after| !after.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        };
        masked.text += &rest[..start];
        if field.as_ref().is_none_or(reads) {
            masked.text += &"*".repeat(length);
            masked.actions.extend(action.replace(field.as_deref().unwrap_or(" "), "").split_whitespace());
        } else {
            masked.text += action;
        }
        rest = &rest[start + length..];
    }
    masked.text += rest;
    masked
}

/// With each run of `*` as one.
pub(super) fn tidy(pattern: &str) -> String {
    let mut after_star = false;
    pattern.chars().filter(|c| !(std::mem::replace(&mut after_star, *c == '*') && *c == '*')).collect()
}
