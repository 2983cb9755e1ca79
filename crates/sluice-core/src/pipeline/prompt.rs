//! The words that sluice adds to a node's prompt: a person's notes, the last findings and the artifact contract.

use std::fmt::Write;

use super::definition::Node;

/// For a session that knows nothing yet.
pub fn full(node: &Node, task: &str, notes: &[String], findings: &[String]) -> String {
    let mut prompt = format!("{}\n", task.trim_end());
    add_list(&mut prompt, "Notes and answers from the person in charge", notes);
    add_list(&mut prompt, "An earlier attempt fell short. Build on the files it left, and mend this", findings);
    add_contract(&mut prompt, node);
    prompt
}

/// For the session that made the last attempt.
pub fn follow_up(node: &Node, notes: &[String], findings: &[String]) -> String {
    let mut prompt = "The work is not finished. Carry on from the files as they are now.\n".to_owned();
    add_list(&mut prompt, "What the check of your files found", findings);
    add_list(&mut prompt, "Notes and answers from the person in charge", notes);
    add_contract(&mut prompt, node);
    prompt
}

fn add_list(prompt: &mut String, heading: &str, entries: &[String]) {
    if !entries.is_empty() {
        let _ = write!(prompt, "\n## {heading}\n\n");
        for entry in entries {
            let _ = writeln!(prompt, "- {}", entry.trim_end().replace('\n', "\n  "));
        }
    }
}

fn add_contract(prompt: &mut String, node: &Node) {
    let paths = |artifact| -> Vec<String> {
        node.outputs
            .iter()
            .filter(|output| output.artifact == artifact)
            .map(|output| format!("`{}`", output.path))
            .collect()
    };
    let is_report = node.outputs.iter().any(|output| output.report);
    let heading = if is_report { "Write a short report of what you did to" } else { "Write these files" };
    add_list(prompt, heading, &paths(true));
    let _ = write!(
        prompt,
        "
Your work is judged by what is on disk, never by what you say. Write each file above again in this turn, even if \
nothing in it needs changing, and begin it with this front matter, plus any keys that the task asks for:

```yaml
---
status: complete        # skeleton | partial | complete
completion: 100         # 0-100
coverage: 97            # optional, 0-100
blocking_gaps: []       # what a person must settle first
---
```

The bar is `status: complete`, numbers of at least {} and no blocking gap. Report the true state: you will get another \
turn if you fall short. Nobody can answer during your turn, so put a question that blocks you in `blocking_gaps`.
",
        node.rules.threshold
    );
    add_list(prompt, "Also leave these files, which must not be empty and need no front matter", &paths(false));
}
