//! Turns a node's files into a verdict. The engine reads the files; `resume` decides what a shortfall leads to.

use super::definition::{Node, Output, Work};
use super::front_matter::FrontMatter;
use super::reading::{File, Reading};
use super::record::Due;

#[derive(Debug, Clone, Default)]
pub struct Judgement {
    /// The lowest artifact's completion rate.
    pub rate: f64,
    pub lines: u64,
    /// What another attempt could mend, in words for the agent.
    pub shortfalls: Vec<String>,
    /// What a person must settle, from the artifacts that were not accepted.
    pub gaps: Vec<String>,
}

impl Judgement {
    pub fn accepted(&self) -> bool {
        self.shortfalls.is_empty() && self.gaps.is_empty()
    }
}

/// Judges what is on disk. With `due`, an artifact must also have been written since the node became due.
pub fn judge(node: &Node, reading: &Reading, due: Option<&Due>, exists: &dyn Fn(&str) -> bool) -> Judgement {
    let mut judgement = Judgement { rate: 100.0, ..Judgement::default() };
    let by_agent = matches!(node.work, Work::Agent(_));
    for (index, (output, file)) in node.outputs.iter().zip(&reading.outputs).enumerate() {
        let is_artifact = by_agent && output.artifact;
        let written = due.is_none_or(|due| due.outputs.get(index).is_some_and(|watched| watched.written));
        let fault = match file {
            None => "is missing",
            Some(file) if file.is_empty && by_agent => "is empty",
            Some(_) if is_artifact && !written => "is left from before: write it again, even if nothing needs changing",
            Some(file) => {
                judgement.lines += file.lines;
                if is_artifact {
                    judge_artifact(node, output, file, exists, &mut judgement);
                }
                continue;
            }
        };
        judgement.shortfalls.push(format!("{} {fault}", output.path));
        if is_artifact || !by_agent {
            judgement.rate = 0.0;
        }
    }
    if !by_agent && judgement.accepted() {
        judgement.shortfalls.extend(judge_command(node, reading, exists));
    }
    judgement
}

fn judge_artifact(node: &Node, output: &Output, file: &File, exists: &dyn Fn(&str) -> bool, judgement: &mut Judgement) {
    let mut fall_short = |why: String| judgement.shortfalls.push(format!("{}: {why}", output.path));
    let front = file.front.clone().unwrap_or_else(|| Ok(Default::default()));
    let (front, grade) = match front.and_then(|front| front.grade(node.rules.threshold).map(|grade| (front, grade))) {
        Ok(graded) => graded,
        Err(unreadable) => {
            fall_short(unreadable);
            judgement.rate = 0.0;
            return;
        }
    };
    judgement.rate = judgement.rate.min(grade.rate);
    let accept = node.rules.accept.as_ref();
    let accepts = |meets| accept.map_or(Ok(meets), |accept| accept.holds(node, &[&front], meets, exists));
    let verdict = accepts(grade.meets());
    if verdict == Ok(true) {
        return;
    }
    let only_gaps = grade.shortfalls.is_empty() && !grade.gaps.is_empty() && accepts(true) == Ok(true);
    if !only_gaps {
        grade.shortfalls.into_iter().chain(accept.map(|accept| refusal(accept.text(), verdict))).for_each(fall_short);
    }
    judgement.gaps.extend(grade.gaps);
}

/// A command's outputs are not artifacts, so `accept` is asked once, over all their front matter.
fn judge_command(node: &Node, reading: &Reading, exists: &dyn Fn(&str) -> bool) -> Option<String> {
    let accept = node.rules.accept.as_ref()?;
    let fronts: Vec<&FrontMatter> = reading.fronts().map(AsRef::as_ref).collect();
    let documents = node.outputs.iter().zip(&reading.outputs).filter(|(output, _)| output.path.ends_with(".md"));
    let meets = documents
        .map(|(_, file)| file.as_ref().and_then(|file| file.front.as_ref()?.as_ref().ok()))
        .all(|front| front.is_some_and(|front| front.grade(node.rules.threshold).is_ok_and(|grade| grade.meets())));
    let verdict = accept.holds(node, &fronts, meets, exists);
    (verdict != Ok(true)).then(|| refusal(accept.text(), verdict))
}

fn refusal(accept: &str, verdict: Result<bool, String>) -> String {
    match verdict {
        Ok(_) => format!("`accept` does not hold: {accept}"),
        Err(error) => format!("`accept` cannot be evaluated ({error}): {accept}"),
    }
}
