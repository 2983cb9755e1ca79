//! An agent's commits leave only as a draft: its own git cannot push, and what it committed is shown to a person.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use sluice_core::draft::Push;
use sluice_core::pipeline::definition::Work;
use sluice_core::task::link::Pull;
use sluice_core::workspace::Workspace;

use crate::git::Git;
use crate::workspace::checkout::base_branch;

/// git looks for a remote helper of this name, finds none, and shows the name in its error.
const DEAD_END: &str = "url.sluice-drafts-the-push-so-only-commit::";
const NETWORK: [&str; 5] = ["https://", "http://", "ssh://", "git://", "git@"];
/// What an approver is shown of a larger change is cut here.
const LARGEST_DIFF: usize = 1 << 20;

/// The commands that an agent needs to leave commits, beyond those that every agent has.
const COMMITTING: [&str; 7] =
    ["git add *", "git commit *", "git merge *", "git mv *", "git rm *", "git restore *", "git checkout *"];

pub(super) fn allow_commits(work: &mut Work) {
    match work {
        Work::Agent(agent) => Arc::make_mut(agent).commands.extend(COMMITTING.map(str::to_owned)),
        Work::ForEach(list) => allow_commits(&mut Arc::make_mut(list).work),
        Work::Command(_) => {}
    }
}

/// Variables under which a push to the network or to one of the folder's remotes fails. Fetching works, and so does a
/// test suite that pushes between scratch repositories.
pub(super) async fn forbidding(folder: &Path) -> Result<Vec<(String, String)>> {
    let git = Git::at(folder);
    let listing = git.command("config").args(["-z", "--get-regexp", r"^remote\..*\.(push)?url$"]).answer().await?;
    let mut rewrites = BTreeSet::from(NETWORK.map(|prefix| ("pushInsteadOf", prefix.to_owned())));
    for (key, url) in listing.iter().flat_map(|listing| listing.split('\0')).filter_map(|entry| entry.split_once('\n'))
    {
        // git does not apply `pushInsteadOf` to a `pushurl`.
        rewrites.insert((if key.ends_with(".pushurl") { "insteadOf" } else { "pushInsteadOf" }, url.to_owned()));
    }
    let inherited: usize = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    let mut variables = vec![("GIT_CONFIG_COUNT".to_owned(), (inherited + rewrites.len()).to_string())];
    for (index, (kind, url)) in (inherited..).zip(rewrites) {
        variables.push((format!("GIT_CONFIG_KEY_{index}"), format!("{DEAD_END}.{kind}")));
        variables.push((format!("GIT_CONFIG_VALUE_{index}"), url));
    }
    Ok(variables)
}

/// Commits all that is left in a worktree, if anything is.
pub(super) async fn commit_all(folder: &Path, message: &str) -> Result<()> {
    let git = Git::at(folder);
    git.hookless("add").arg("--all").run().await?;
    let (unchanged, _) = git.command("diff").args(["--cached", "--quiet"]).verdict().await?;
    if !unchanged || git.resolve("MERGE_HEAD").await?.is_some() {
        git.hookless("commit").args(["--quiet", "--file=-"]).input(message).run().await?;
    }
    Ok(())
}

/// The push of a worktree's commits, if the turn that began at `start` added any. It shows every commit that is not yet
/// on its pull request or its base, wherever else it may be.
pub(super) async fn draft(workspace: &Workspace, start: &str, pull: Option<&Pull>) -> Result<Option<Push>> {
    let git = Git::at(&workspace.path);
    let commit = git.resolve("HEAD").await?.context("the worktree has no commit")?;
    let base = base_branch(&git, pull.map(|pull| pull.base.as_str())).await?;
    let published = pull.map(|pull| &pull.head).filter(|head| head.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let log = |format: &[&str]| {
        let log = git.command("log").args(["--reverse", "--no-color", "--no-show-signature", "--ignore-missing"]);
        log.args(format).args([&commit, "--not", &base.tip]).args(published).arg("--").text()
    };
    let subjects = log(&["--format=%s"]).await?;
    let Some(title) = subjects.lines().next().filter(|_| commit != start) else { return Ok(None) };
    // Commit by commit, since what one adds and the next removes is published all the same.
    let mut diff =
        log(&["--format=medium", "--no-abbrev-commit", "--stat", "--patch", "--cc", "--no-ext-diff", "--no-textconv"])
            .await?;
    if diff.len() > LARGEST_DIFF {
        diff.truncate(diff.floor_char_boundary(LARGEST_DIFF));
        diff += &format!("\n[cut at 1 MiB; read the rest with `git log --patch` in {}]", workspace.path.display());
    }
    Ok(Some(Push {
        worktree: workspace.path.clone(),
        repo: workspace.repo.clone(),
        branch: workspace.branch.clone(),
        base: workspace.pull.is_none().then_some(base.name),
        title: title.to_owned(),
        commit,
        diff,
    }))
}

#[cfg(test)]
mod tests {
    use sluice_core::config::Config;
    use sluice_core::diagnostic::Source;
    use sluice_core::pipeline::front_matter;
    use sluice_core::pipeline::load::{Options, load};

    use super::*;

    #[test]
    fn the_agent_of_each_entry_of_a_list_may_commit_as_any_other_may() {
        let text = r#"node = [{ id = "plan", agent = "claude", prompt = "List them." },
            { id = "{{.f}}", agent = "claude", prompt = "Go.", for_each = { node = "plan", field = "files", as = "f" } }]"#;
        let mut nodes = load(&Source::new("p", text), &Options::new("p", &Config::default())).unwrap().nodes;
        nodes.iter_mut().for_each(|node| allow_commits(&mut node.work));
        let Work::ForEach(list) = nodes.pop().unwrap().work else { panic!("not a list") };
        nodes.extend(list.expand(&[&front_matter::parse(b"---\nfiles: [a, b]\n---\n").unwrap()]).unwrap());
        let may_commit = |work: &Work| matches!(work, Work::Agent(agent) if agent.commands == COMMITTING);
        assert_eq!(nodes.iter().map(|node| may_commit(&node.work)).collect::<Vec<_>>(), [true; 3]);
    }
}
