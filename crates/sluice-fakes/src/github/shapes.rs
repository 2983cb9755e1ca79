//! What the fake holds, as REST objects, each with every field that GitHub's OpenAPI description requires.

use serde_json::{Value, json};

use super::model::{Hub, Kind, Note, Pull, State};

pub struct Shapes<'a>(pub &'a Hub);

/// Gives each of some fields, separated by spaces, a value that nothing reads.
fn fill(object: &mut Value, names: &str, value: impl Into<Value>) {
    let value = value.into();
    names.split_whitespace().for_each(|name| object[name] = value.clone());
}

impl Shapes<'_> {
    fn urls(&self, object: &mut Value, names: &str) {
        names.split_whitespace().for_each(|name| object[format!("{name}_url")] = json!(self.0.url));
        object["url"] = json!(self.0.url);
    }

    fn links(&self, names: &str) -> Value {
        names.split_whitespace().map(|name| (name, json!({ "href": self.0.url }))).collect()
    }

    fn user(&self, login: &str) -> Value {
        let kind = if login.ends_with("[bot]") { "Bot" } else { "User" };
        let mut user = json!({ "login": login, "id": 1, "node_id": "U_1", "type": kind, "site_admin": false });
        self.urls(&mut user, "avatar events followers following gists html organizations received_events repos");
        self.urls(&mut user, "starred subscriptions");
        fill(&mut user, "gravatar_id", Value::Null);
        user
    }

    pub fn account(&self, login: &str) -> Value {
        let mut user = self.user(login);
        fill(&mut user, "bio blog company email hireable location name", Value::Null);
        fill(&mut user, "followers following public_gists public_repos", 0);
        fill(&mut user, "created_at updated_at", self.0.now().to_string());
        user
    }

    fn repository(&self, full_name: &str) -> Value {
        let (owner, name) = full_name.split_once('/').unwrap_or_default();
        let mut repo = json!({
            "id": 1, "node_id": "R_1", "name": name, "full_name": full_name, "owner": self.user(owner),
            "default_branch": "main", "private": true,
        });
        self.urls(
            &mut repo,
            "archive assignees blobs branches clone collaborators comments commits compare contents contributors
             deployments downloads events forks git git_commits git_refs git_tags hooks html issue_comment issue_events
             issues keys labels languages merges milestones mirror notifications pulls releases ssh stargazers statuses
             subscribers subscription svn tags teams trees",
        );
        fill(&mut repo, "description homepage language license pushed_at created_at updated_at", Value::Null);
        fill(&mut repo, "fork archived disabled has_downloads has_issues has_projects has_wiki has_pages", false);
        fill(&mut repo, "forks forks_count open_issues open_issues_count size stargazers_count", 0);
        fill(&mut repo, "watchers watchers_count", 0);
        repo
    }

    pub fn pull(&self, pull: &Pull) -> Value {
        let end = |branch: &str, sha: String| {
            let (user, repo) = (self.user(&pull.author), self.repository(&pull.repo));
            json!({ "label": branch, "ref": branch, "sha": sha, "user": user, "repo": repo })
        };
        let (merged, ended_at) = (pull.state == State::Merged, pull.ended_at.map(|at| at.to_string()));
        let mut object = json!({
            "id": pull.id, "node_id": pull.node_id(), "number": pull.number, "html_url": self.0.page(pull),
            "title": pull.title, "body": pull.body, "user": self.user(&pull.author),
            "author_association": pull.association, "draft": pull.draft, "labels": [], "mergeable_state": "unknown",
            "state": if pull.state == State::Open { "open" } else { "closed" },
            "merged": merged, "merged_at": ended_at.as_ref().filter(|_| merged), "closed_at": ended_at,
            "created_at": pull.created_at.to_string(), "updated_at": pull.updated_at.to_string(),
            "head": end(&pull.branch, pull.head()),
            "base": end("main", self.0.repository(&pull.repo).tip("main").unwrap_or_default()),
            "_links": self.links("comments commits statuses html issue review_comments review_comment self"),
        });
        self.urls(&mut object, "comments commits diff issue patch review_comment review_comments statuses");
        fill(&mut object, "assignee auto_merge merge_commit_sha mergeable merged_by milestone", Value::Null);
        fill(&mut object, "additions changed_files comments commits deletions review_comments", 0);
        fill(&mut object, "locked maintainer_can_modify", false);
        object
    }

    pub fn note(&self, pull: &Pull, note: &Note) -> Value {
        let mut object = json!({
            "id": note.id, "node_id": format!("N_{}", note.id), "user": self.user(&note.author), "body": note.body,
            "html_url": format!("{}#note-{}", self.0.page(pull), note.id), "author_association": "MEMBER",
        });
        match &note.kind {
            Kind::Comment => {
                self.urls(&mut object, "issue");
                fill(&mut object, "created_at updated_at", note.at.to_string());
            }
            Kind::Review { state, commit } => {
                (object["state"], object["commit_id"]) = (json!(state), json!(commit));
                (object["_links"], object["pull_request_url"]) = (self.links("html pull_request"), json!(self.0.url));
            }
            Kind::Line { review, path, line, .. } => {
                self.urls(&mut object, "pull_request");
                (object["path"], object["line"], object["diff_hunk"]) = (json!(path), json!(line), json!(""));
                object["pull_request_review_id"] = json!(review);
                object["_links"] = self.links("self html pull_request");
                fill(&mut object, "commit_id original_commit_id", pull.head());
                fill(&mut object, "created_at updated_at", note.at.to_string());
            }
        }
        object
    }

    pub fn file(&self, pull: &Pull, path: &str, patch: &str) -> Value {
        let mut file = json!({ "filename": path, "patch": patch, "sha": pull.head(), "status": "modified" });
        fill(&mut file, "blob_url contents_url raw_url", &*self.0.url);
        fill(&mut file, "additions changes deletions", 0);
        file
    }

    pub fn reaction(&self, content: &str) -> Value {
        let (user, at) = (self.user(super::ME), self.0.now().to_string());
        json!({ "id": 1, "node_id": "REA_1", "user": user, "content": content, "created_at": at })
    }
}
