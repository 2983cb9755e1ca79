//! What the fake holds, as the objects of GitHub's GraphQL schema.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::ME;
use super::model::{Check, Hub, Kind, Note, Pull, State};

/// A field that an object does not simply hold, since it depends on its arguments or is costly.
pub fn resolve(hub: &Hub, parent: &Value, field: &str, arguments: &Value) -> Value {
    let visible = || hub.pulls.iter().filter(|pull| !pull.hidden);
    let list = |wanted: &dyn Fn(&Pull) -> bool| {
        let mut found: Vec<_> = visible().filter(|pull| wanted(pull)).collect();
        found.sort_by_key(|pull| std::cmp::Reverse(pull.updated_at));
        // What lies past the page only has to be counted.
        let shown = arguments["after"].as_str().map_or(0, |after| after.parse().unwrap_or(0))
            + arguments["first"].as_u64().unwrap_or(0) as usize;
        let entry = |(place, pull)| if place < shown { pull_request(hub, pull) } else { Value::Null };
        connection(found.into_iter().enumerate().map(entry))
    };
    let text = |name: &str| arguments[name].as_str().unwrap_or_default();
    match (parent["__typename"].as_str().unwrap_or_default(), field) {
        ("Query", "viewer") => actor(ME),
        ("Query", "search") => list(&|pull| !hub.search_lags && text("query").split(' ').all(|term| finds(term, pull))),
        ("Query", "node") => node(hub, text("id")),
        ("Query", "nodes") => match arguments["ids"].as_array().filter(|ids| ids.len() <= 100) {
            Some(ids) => ids.iter().map(|id| node(hub, id.as_str().unwrap_or_default())).collect(),
            None => error("ARGUMENT_LIMIT", "You may not provide more than 100 node ids."),
        },
        ("Query", "repository") => {
            let name = format!("{}/{}", text("owner"), text("name"));
            let found = visible().find(|pull| pull.repo.eq_ignore_ascii_case(&name));
            found.map_or_else(|| missing(&name), |pull| repository(hub, pull))
        }
        ("Repository", "pullRequest") => {
            let slug = format!("{}#{}", parent["nameWithOwner"].as_str().unwrap(), arguments["number"]);
            visible().find(|pull| pull.slug() == slug).map_or_else(|| missing(&slug), |pull| pull_request(hub, pull))
        }
        ("User", "pullRequests") => list(&|pull| pull.author == ME && text("states").contains(&state(pull))),
        (kind, _) => error("undefinedField", &format!("Field '{field}' doesn't exist on type '{kind}'")),
    }
}

/// Whether a fragment on a type applies. Only the members of unions and interfaces say what they are.
pub fn is_a(object: &Value, name: &str) -> bool {
    match name {
        "Actor" => object.get("login").is_some(),
        "RequestedReviewer" => true,
        _ => object.get("__typename").is_none_or(|kind| kind == name),
    }
}

pub fn error(kind: &str, message: &str) -> Value {
    json!({ "__error": kind, "message": message })
}

fn missing(name: &str) -> Value {
    error("NOT_FOUND", &format!("Could not resolve to a node with the name '{name}'."))
}

fn finds(term: &str, pull: &Pull) -> bool {
    match term {
        "is:open" => pull.state == State::Open,
        "is:pr" | "archived:false" | "sort:updated-desc" => true,
        "-author:@me" => pull.author != ME,
        // The user is in every team.
        "review-requested:@me" => {
            pull.requests.iter().any(|asked| asked.open && (asked.reviewer == ME || asked.reviewer.contains('/')))
        }
        "reviewed-by:@me" => pull.notes.iter().any(|note| note.author == ME && note.kind != Kind::Comment),
        _ => false,
    }
}

fn node(hub: &Hub, id: &str) -> Value {
    let of = |pull: &Pull| match id.strip_prefix("PRRT_") {
        Some(first) => pull.notes.iter().find(|note| note.id.to_string() == first).and_then(|note| thread(pull, note)),
        None => (pull.node_id() == id).then(|| pull_request(hub, pull)),
    };
    hub.pulls.iter().filter(|pull| !pull.hidden).find_map(of).unwrap_or_else(|| missing(id))
}

fn connection(nodes: impl IntoIterator<Item = Value>) -> Value {
    Value::from_iter([("nodes", Value::from_iter(nodes))])
}

fn actor(name: &str) -> Value {
    match name.strip_suffix("[bot]") {
        Some(login) => json!({ "__typename": "Bot", "login": login }),
        None if name.contains('/') => json!({ "__typename": "Team", "combinedSlug": name }),
        None if name.is_empty() => Value::Null,
        None => json!({ "__typename": "User", "login": name }),
    }
}

fn repository(hub: &Hub, pull: &Pull) -> Value {
    let url = format!("{}/{}", hub.url, pull.repo);
    json!({ "__typename": "Repository", "nameWithOwner": pull.repo, "url": url, "visibility": "PRIVATE" })
}

fn state(pull: &Pull) -> String {
    format!("{:?}", pull.state).to_uppercase()
}

fn pull_request(hub: &Hub, pull: &Pull) -> Value {
    let (merged, ended_at) = (pull.state == State::Merged, pull.ended_at.map(|at| at.to_string()));
    let mut object = json!({
        "__typename": "PullRequest",
        "id": pull.node_id(),
        "number": pull.number,
        "url": hub.page(pull),
        "title": pull.title,
        "body": pull.body,
        "author": actor(&pull.author),
        "authorAssociation": pull.association,
        "state": state(pull),
        "isDraft": pull.draft,
        "isCrossRepository": pull.fork,
        "baseRefName": "main",
        "headRefName": pull.branch,
        "headRefOid": pull.head(),
        "changedFiles": pull.changed_files,
        "mergeable": pull.mergeable,
        "reviewDecision": null,
        "createdAt": pull.created_at.to_string(),
        "updatedAt": pull.updated_at.to_string(),
        "closedAt": ended_at,
        "mergedAt": ended_at.as_ref().filter(|_| merged),
        "mergedBy": actor(if merged { &pull.author } else { "" }),
    });
    let commits = pull.commits.iter().map(|commit| {
        json!({ "commit": {
            "oid": commit.id,
            "committedDate": commit.at.to_string(),
            "author": { "user": actor(&commit.author) },
            "parents": connection(vec![json!({}); commit.parents]),
        } })
    });
    let requests = pull.requests.iter().filter(|asked| asked.open);
    let requests =
        requests.map(|asked| json!({ "id": format!("RR_{}", asked.id), "requestedReviewer": actor(&asked.reviewer) }));
    let timeline = pull.requests.iter().map(|asked| {
        json!({
            "__typename": "ReviewRequestedEvent",
            "id": format!("RRE_{}", asked.id),
            "createdAt": asked.at.to_string(),
            "actor": actor(&pull.author),
            "requestedReviewer": actor(&asked.reviewer),
        })
    });
    let notes = |wanted: fn(&Kind) -> bool| {
        connection(pull.notes.iter().filter(|found| wanted(&found.kind)).map(|found| note(pull, found)))
    };
    object["repository"] = repository(hub, pull);
    object["labels"] = connection(pull.labels.iter().map(|name| json!({ "name": name })));
    object["commits"] = connection(commits);
    object["statusCheckRollup"] = rollup(hub, pull);
    object["reviewRequests"] = connection(requests);
    object["timelineItems"] = connection(timeline);
    object["reviews"] = notes(|kind| matches!(kind, Kind::Review { .. }));
    object["comments"] = notes(|kind| *kind == Kind::Comment);
    object["reviewThreads"] = connection(pull.notes.iter().filter_map(|first| thread(pull, first)));
    if let Some((field, kind)) = pull.broken {
        object[field] = error(kind, "Something went wrong while executing your query.");
    }
    object
}

fn note(pull: &Pull, note: &Note) -> Value {
    let at = note.at.to_string();
    let mut object = json!({
        "fullDatabaseId": note.id.to_string(),
        "author": actor(&note.author),
        "body": note.body,
        "createdAt": at,
        "publishedAt": at,
    });
    match &note.kind {
        Kind::Comment => {}
        Kind::Review { state, commit } => {
            (object["state"], object["commit"]) = (json!(state), json!({ "oid": commit }));
            object["submittedAt"] = (state != "PENDING").then_some(at).into();
        }
        Kind::Line { review, .. } => {
            let is_pending = |of: &Note| matches!(&of.kind, Kind::Review { state, .. } if state == "PENDING");
            let pending = pull.notes.iter().any(|of| of.id == *review && is_pending(of));
            object["state"] = json!(if pending { "PENDING" } else { "SUBMITTED" });
            object["pullRequestReview"] = json!({ "fullDatabaseId": review.to_string() });
        }
    }
    object
}

fn thread(pull: &Pull, first: &Note) -> Option<Value> {
    let Kind::Line { parent: None, path, line, .. } = &first.kind else { return None };
    let is_reply = |note: &&Note| matches!(note.kind, Kind::Line { parent: Some(id), .. } if id == first.id);
    let comments = [first].into_iter().chain(pull.notes.iter().filter(is_reply));
    Some(json!({
        "__typename": "PullRequestReviewThread",
        "id": format!("PRRT_{}", first.id),
        "isResolved": pull.resolved.contains(&first.id),
        "path": path,
        "line": line,
        "comments": connection(comments.map(|comment| note(pull, comment))),
    }))
}

fn rollup(hub: &Hub, pull: &Pull) -> Value {
    fn state(check: &Check) -> &str {
        if check.conclusion.is_empty() { "PENDING" } else { &check.conclusion }
    }
    let context = |check: &Check| {
        let (id, at, finished) = (format!("CR_{}", check.id), check.at.to_string(), !check.conclusion.is_empty());
        let url = format!("{}/{}/actions/runs/1/job/{}", hub.url, pull.repo, check.id);
        match check.status {
            true => json!({
                "__typename": "StatusContext", "id": id, "context": check.name, "state": state(check),
                "createdAt": at, "targetUrl": hub.url, "description": check.summary,
            }),
            false if hub.checks_hidden => error("FORBIDDEN", "Resource not accessible by personal access token"),
            false => json!({
                "__typename": "CheckRun", "id": id, "name": check.name, "detailsUrl": url,
                "status": if finished { "COMPLETED" } else { "IN_PROGRESS" },
                "conclusion": finished.then_some(&check.conclusion),
                "startedAt": at, "completedAt": finished.then_some(&at),
                "title": null, "summary": null,
                "checkSuite": { "workflowRun": { "event": "pull_request", "workflow": { "name": "CI" } } },
            }),
        }
    };
    let counts = |status: bool| {
        let mut counts = BTreeMap::<_, u32>::new();
        let checks = pull.checks.iter().filter(|check| check.status == status);
        checks.for_each(|check| *counts.entry(state(check)).or_default() += 1);
        Value::from_iter(counts.into_iter().map(|(state, count)| json!({ "state": state, "count": count })))
    };
    let mut contexts = connection(pull.checks.iter().map(context));
    (contexts["checkRunCountsByState"], contexts["statusContextCountsByState"]) = (counts(false), counts(true));
    if pull.checks.is_empty() { Value::Null } else { json!({ "contexts": contexts }) }
}
