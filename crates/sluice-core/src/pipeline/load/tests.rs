use insta::assert_snapshot;
use serde_json::json;

use super::*;
use crate::pipeline::definition::{AgentWork, Node, Upstream, Work};
use crate::pipeline::front_matter;

fn load_with(config: &str, toml: &str, params: &[(&str, &str)]) -> Result<Pipeline, Problems> {
    let config = Config::load(&Source::new("config", config)).unwrap();
    let params: Vec<_> = params.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let read = |path: &str| Ok((path == "ask.md").then(|| Source::new("ask.md", "Plan {{.platform}}.")));
    let default_agent = || Some(AgentKind::Opencode);
    let options = Options { params: &params, read: &read, default_agent: &default_agent, ..Options::new("p", &config) };
    load(&Source::new("f", toml), &options)
}

fn loaded(toml: &str) -> Pipeline {
    load_with("", toml, &[]).unwrap_or_else(|problems| panic!("{problems}"))
}

fn problems(toml: &str) -> String {
    load_with("", toml, &[]).unwrap_err().to_string()
}

fn edges(pipeline: &Pipeline) -> String {
    let line = |node: &Node| {
        let upstream: Vec<_> = node.upstream.iter().map(|up| pipeline.nodes[up.index()].id.as_str()).collect();
        format!("{}({})", node.id, upstream.join(" "))
    };
    pipeline.nodes.iter().map(line).collect::<Vec<_>>().join(" ")
}

fn agent(node: &Node) -> &AgentWork {
    let Work::Agent(work) = &node.work else { panic!("{} is no agent node", node.id) };
    work
}

fn entries(node: &Node, list: &str) -> Result<Vec<Node>, String> {
    let Work::ForEach(fan) = &node.work else { panic!("{} has no for_each", node.id) };
    fan.expand(&[&front_matter::parse(format!("---\nfiles: {list}\n---\n").as_bytes()).unwrap()])
}

const FEATURE: &str = r#"
[params]
feature = { help = "Its name" }
platforms = { default = ["ios", "android"] }
depth = { default = 2 }

[defaults]
model = "high"
matrix = { platform = "platforms" }

[[node]]
id = "steward"
phase = "spec"
matrix = {}
run = "docker ps --format '{{.Names}}'"

[[node]]
id = "visual-{{.platform}}"
phase = "spec"
depends_on = ["steward"]
params = { figmaScope = "{{.platform}}/all" }
model = "low"
prompt = "{{.figmaScope}} to {{join .Outputs \",\"}}{{range .Upstream}} after {{.ID}} {{.Front.visual_status}}{{end}}"
outputs = ["./specs/{{.feature}}/{{.platform}}.md", "{{.platform}}/README.md"]
plain = ["{{.platform}}/README.md"]

[[node]]
id = "ui-{{.platform}}"
phase = "plan"
gates = [{ node = "visual-{{.platform}}", when = 'meets && depth > 1 && front.visual_status == platform' }]
depends_on = ["visual-{{.platform}}"]
prompt_file = "ask.md"
"#;

#[test]
fn a_matrix_gives_a_node_for_each_value_with_its_own_files_and_variables() {
    let pipeline = load_with("", FEATURE, &[("feature", "login"), ("platforms", "ios, web")]).unwrap();
    assert_snapshot!(edges(&pipeline), @"steward() visual-ios(steward) visual-web(steward) ui-ios(visual-ios) ui-web(visual-web)");
    assert_eq!((pipeline.run_name.as_str(), pipeline.phases.join(" ").as_str()), ("p-login", "spec plan"));
    let [steward, visual, _, ui, _] = &pipeline.nodes[..] else { panic!() };
    let outputs = |node: &Node| json!(node.outputs.iter().map(|o| (&o.path, o.artifact, o.report)).collect::<Vec<_>>());
    assert_eq!(outputs(visual), json!([["specs/login/ios.md", true, false], ["ios/README.md", false, false]]));
    assert_eq!(outputs(ui), json!([[".sluice/runs/p-login/reports/ui-ios.md", true, true]]));
    assert_snapshot!(json!(visual.environment()), @r#"[["depth","2"],["feature","login"],["figmascope","ios/all"],["platform","ios"],["platforms","ios\nweb"]]"#);
    assert_eq!((steward.rules.max_resume, visual.rules.max_resume), (0, 3));
    assert_eq!((agent(visual).model_label.as_str(), agent(ui).model_label.as_str()), ("low", "high"));

    let front = front_matter::parse(b"---\nvisualStatus: ios\n---\n").unwrap();
    let upstream = [Upstream { id: "steward", outputs: Vec::new(), front: vec![&front] }];
    assert_eq!(visual.prompt(&upstream).unwrap(), "ios/all to specs/login/ios.md,ios/README.md after steward ios");
    assert_eq!(ui.prompt(&[]).unwrap(), "Plan ios.");
    assert_eq!(ui.gates[0].when.holds(ui, &[&front], true, &|_| false), Ok(true));
    assert_eq!(ui.gates[0].when.holds(ui, &[&front], false, &|_| false), Ok(false));
    assert!(ui.gates[0].when.holds(ui, &[], true, &|_| false).is_err());
}

#[test]
fn arguments_are_checked_and_cannot_lead_out_of_the_project() {
    let refusal = |params| load_with("", FEATURE, params).unwrap_err().to_string();
    assert_snapshot!(refusal(&[("featur", "x"), ("depth", "deep")]), @r"
    this pipeline has no parameter `featur` (did you mean `feature`?)
    `depth` takes a whole number, not `deep`
    the parameter `feature` is required: Its name (add `-p feature=...`)
    ");
    assert_snapshot!(refusal(&[("feature", "../../etc"), ("platforms", "ios")]), @r"f:24:12: the output `./specs/../../etc/ios.md` leaves the project directory");
    assert_snapshot!(refusal(&[("feature", "../.git/hooks"), ("platforms", "a b")]), @r"
    f:18:6: `visual-a b` cannot be an id: it holds ' '; use letters, digits, `.`, `_` and `-`
    f:24:12: the output `./specs/../.git/hooks/a b.md` is inside `.git`
    f:28:6: `ui-a b` cannot be an id: it holds ' '; use letters, digits, `.`, `_` and `-`
    ");
    assert_snapshot!(load_with("", FEATURE, &[("feature", "a/b c")]).unwrap().run_name, @r"p-a-b-c-2018b3d8");
    assert_snapshot!(problems("params = { HTTPS_PROXY = {}, a-b = { default = 1.5 }, x = 'y' }"), @r"
    the parameter `HTTPS_PROXY` is required (add `-p HTTPS_PROXY=...`)
    f has no nodes (start each node with the line `[[node]]`)
    f:1:12: `HTTPS_PROXY` cannot be the name of a value (as an environment variable it would redirect or reconfigure the programs that nodes start)
    f:1:30: `a-b` cannot be the name of a value (it is also a shell variable: start with a letter, then use letters, digits and `_`)
    f:1:48: `default` takes text, a whole number, `true` or `false` (put any other value in quotes)
    f:1:59: a parameter is declared by a table (write `x = { default = ... }`, or `x = {}` to require it)
    ");
}

#[test]
fn every_problem_is_found_in_one_pass() {
    let toml = r#"concurency = 2
[params]
name = { default = "x" }
[[node]]
id = "steward"
run = "echo {{.name}}"
outputs = ["a.md"]
timeout = "soon"
[[node]]
id = "b"
depends_on = ["stewart", "z-*", "lost-1"]
prompt = "{{.nmae}}"
outputs = ["./a.md"]
when = "name > 3"
inputs = ["src/[a"]
[[node]]
id = "b"
prompt_file = "nope.md"
agent = "claud"
[[node]]
id = "lost-{{.n}}"
matrix = { n = "names" }
"#;
    assert_snapshot!(problems(toml), @r#"
    f:1:1: unknown key `concurency` (did you mean `concurrency`?)
    f:6:13: `run` is shell text, not a template (write "$name": each value is an environment variable)
    f:8:11: `soon` is not a duration; write numbers with ms, s, m, h or d, such as "1h30m", up to 292 years
    f:11:15: no node is named `stewart` (did you mean `steward`?)
    f:11:26: no node matches `z-*` (choose from `steward`, `b`, `b`)
    f:12:13: unknown name `nmae` (did you mean `name`?)
    f:13:11: `steward` and `b` both have the output `a.md` (a file has one writer; to change it in place, list it in `edits`)
    f:14:9: cannot compare a string with an int (convert one with `int(…)` or `string(…)`)
    f:15:11: `src/[a` is not a glob: unclosed character class; missing ']'
    f:17:6: two nodes have the id `b` (the other is on line 10)
    f:18:15: there is no file `nope.md` (`prompt_file` is relative to the pipeline's folder)
    f:19:9: no agent is named `claud` (did you mean `claude`?)
    f:20:1: this node needs one of `prompt`, `prompt_file` and `run`
    f:22:16: no parameter is named `names` (did you mean `name`?)
    "#);
}

#[test]
fn each_cycle_is_shown_as_its_path() {
    let toml = r#"defaults.run = "true"
node = [{ id = "a", depends_on = ["b"] }, { id = "b", depends_on = ["c"] }, { id = "c", depends_on = ["a"] },
        { id = "d", depends_on = ["d", "a"] }]"#;
    assert_snapshot!(problems(toml), @r"
    f:2:35: these nodes form a cycle: a -> b -> c -> a (each waits for the next; to repeat work, use `loop`)
    f:3:35: these nodes form a cycle: d -> d (each waits for the next; to repeat work, use `loop`)
    ");
}

#[test]
fn a_pattern_means_every_other_node_that_matches() {
    let toml = r#"defaults.run = "true"
node = [{ id = "t-{{.n}}-{{.os}}", matrix = { n = [1, 2], os = ["ios", "web"] } },
        { id = "t-all", depends_on = ["t-*", "t-1-ios"] }, { id = "x", depends_on = ["*-web", "t*1*os"] }]"#;
    assert_snapshot!(edges(&loaded(toml)), @"t-1-ios() t-1-web() t-2-ios() t-2-web() t-all(t-1-ios t-1-web t-2-ios t-2-web) x(t-1-web t-2-web t-1-ios)");
}

const FAN: &str = r#"
[[node]]
id = "list"
prompt = "List."
[[node]]
id = "edit-{{.file}}"
for_each = { node = "list", field = "files", as = "file" }
max_items = 3
prompt = "Edit {{.file}}."
edits = ["{{.file}}"]
outputs = ["notes/{{.file}}.md"]
[[node]]
id = "test-{{ .item }}"
for_each = { node = "list", field = "files" }
depends_on = ["edit-{{.item}}"]
run = "true"
[[node]]
id = "end"
depends_on = ["test-*"]
run = "true"
"#;

#[test]
fn a_for_each_is_one_node_until_its_list_is_written() {
    let pipeline = loaded(FAN);
    assert_snapshot!(edges(&pipeline), @"list() edit-*(list) test-*(list edit-*) end(test-*)");
    assert!(
        matches!(&pipeline.nodes[2].work, Work::ForEach(fan) if fan.paired == [crate::pipeline::definition::NodeId(1)])
    );
    let nodes = entries(&pipeline.nodes[1], "[a.rs, 'app/[id].ts', 3.10]").unwrap();
    assert_snapshot!(json!(nodes.iter().map(|node| (&node.id, &node.edits)).collect::<Vec<_>>()), @r#"[["edit-a.rs",["a.rs"]],["edit-app-id-.ts-7612f8bd",["app/[[]id[]].ts"]],["edit-3.10",["3.10"]]]"#);
    assert_eq!(nodes[1].prompt(&[]).unwrap(), "Edit app/[id].ts.");
    assert!(entries(&pipeline.nodes[1], "[]").unwrap().is_empty());
}

#[test]
fn a_list_that_a_model_got_wrong_is_refused_with_the_reason() {
    let pipeline = loaded(FAN);
    let refusals = ["a", "[a, b, c, d]", "[a, a]", "[a, ./a]", "[../../x]", "[.git/config]", "[a, null]"];
    assert_snapshot!(refusals.map(|list| entries(&pipeline.nodes[1], list).unwrap_err()).join("\n"), @r"
    `files` in the front matter is not a list; with no entries, write `[]`
    `files` has 4 entries, and `max_items` is 3
    entry 2 of `files` repeats an earlier one: both are `edit-a`
    entry 2 of `files` has an earlier entry's output, `notes/a.md`
    entry 1 of `files`: f:10:10: `edits` has `../../x`, which leaves the project directory
    f:11:12: the output `notes/../../x.md` leaves the project directory
    entry 1 of `files`: f:10:10: `edits` has `.git/config`, which is inside `.git`
    f:11:12: the output `notes/.git/config.md` is inside `.git`
    entry 2 of `files`: it is empty or holds a NUL character
    ");
}

#[test]
fn an_entry_may_be_a_map_but_grants_no_command() {
    let toml = r#"node = [{ id = "list", prompt = "List." },
        { id = "t-{{.item.id}}", for_each = { node = "list", field = "files" }, prompt = "{{.item.title}}" }]"#;
    let nodes = entries(&loaded(toml).nodes[1], "[{ id: T1, title: Add it }]").unwrap();
    assert_eq!((nodes[0].id.as_str(), nodes[0].prompt(&[]).unwrap().as_str()), ("t-T1", "Add it"));
    assert!(nodes[0].environment().contains(&("item_title".into(), "Add it".into())));
    assert!(problems(&toml.replace("prompt = \"{{", "commands = ['{{.item.run}}'], prompt = \"{{")).contains("item"));
    assert!(
        problems(&FAN.replace("[\"edit-{{.item}}", "[\"edit-{{.item.after}}"))
            .contains("names its entries in another way")
    );
}

#[test]
fn a_loop_holds_the_nodes_between_and_may_only_nest() {
    let chain = |c: &str, d: &str| {
        format!(
            r#"defaults = {{ run = "true", when = "true" }}
node = [{{ id = "a" }}, {{ id = "side" }}, {{ id = "b", depends_on = ["a", "side"] }},
        {{ id = "c", depends_on = ["b"], {c} }}, {{ id = "d", depends_on = ["c"], {d} }}]"#
        )
    };
    let nested = loaded(&chain("loop.to = 'b'", "loop = { to = 'a', max = 5 }"));
    let body = |node: usize| nested.nodes[node].repeat.as_ref().unwrap().body.iter().map(|n| n.0).collect::<Vec<_>>();
    assert_eq!((body(3), body(4)), (vec![2, 3], vec![0, 2, 3, 4]));
    assert!(problems(&chain("loop.to = 'a'", "loop.to = 'b'")).contains("the loops of `d` and `c` overlap"));
    assert!(problems(&chain("loop.to = 'd'", "")).contains("`d` is not upstream of `c`"));
    assert!(problems(&chain("loop.to = 'c'", "")).contains("`c` is not upstream of `c`"));
    assert!(problems(&chain("loop.to = 'a'", "gates = [{ node = 'c', when = 'meets' }]")).contains("gated on it"));
}

#[test]
fn a_pipeline_cannot_widen_the_allowed_models_or_replace_an_agent() {
    let config =
        "[agents.opencode]\nkind = 'opencode'\nmodels = { low = 'p/small', high = 'p/huge' }\nallow = ['p/small']";
    let node = |keys: &str| load_with(config, &format!("node = [{{ id = 'a', prompt = 'x', {keys} }}]"), &[]);
    let escalating = node("escalate = true").unwrap();
    assert_eq!(
        (agent(&escalating.nodes[0]).model.as_deref(), &agent(&escalating.nodes[0]).high),
        (Some("p/small"), &None)
    );
    for model in ["high", "p/other"] {
        assert!(node(&format!("model = '{model}'")).unwrap_err().to_string().contains("is not one that the agent"));
    }
    let agents = "agents.claude = { kind = 'command', command = ['x'] }\nagents.mine = { kind = 'codex' }\n";
    assert_snapshot!(problems(&format!("{agents}node = [{{ id = 'a', prompt = 'x', agent = 'mine' }}]")), @r#"
    f:1:8: the name `claude` belongs to one of your own agents (give the pipeline's agent another name)
    f:2:24: a pipeline can declare only agents of `kind = "command"` (move this table to your own config.toml)
    "#);
}

#[test]
fn a_pipelines_own_agent_is_never_chosen_unasked() {
    let toml = "agents.stand-in = { kind = 'command', command = ['x'] }\nnode = [{ id = 'a', prompt = 'x' }]";
    let (source, config) = (Source::new("f", toml), Config::default());
    assert_snapshot!(load(&source, &Options::new("p", &config)).unwrap_err(), @r"this pipeline needs an agent, and none of `opencode`, `claude`, `codex` is on PATH (install one, or name an agent with `--agent`; this pipeline has `stand-in`)");
    let asked = load(&source, &Options { agent: Some("stand-in"), ..Options::new("p", &config) }).unwrap();
    assert_eq!(agent(&asked.nodes[0]).agent.name, "stand-in");
}

#[test]
fn a_long_chain_needs_no_stack_and_a_huge_graph_is_refused() {
    let chain: String =
        (0..20_000).map(|n| format!("{{ id = 'n{n}', depends_on = ['n{}'] }},", (n + 1) % 20_000)).collect();
    assert!(problems(&format!("defaults.run = 'true'\nnode = [{chain}]")).contains("n39 -> (19960 more) -> n0"));
    let hundred = json!((0..100).collect::<Vec<_>>());
    let cube =
        format!("node = [{{ id = 'a', run = 'true', matrix = {{ a = {hundred}, b = {hundred}, c = {hundred} }} }}]");
    assert!(problems(&cube).contains("the limit of 200,000 nodes"));
}

/// A key that the schema offers and the loader does not read would take any value in silence.
#[test]
fn the_loader_reads_every_key_of_the_schema() {
    let schema = crate::pipeline::schema();
    let keys = |table: &serde_json::Value| table["properties"].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let refuses = |toml: String| {
        let problems = load_with("", &toml, &[]).unwrap_err().0;
        let at_value =
            |problem: &Diagnostic| problem.span.as_ref().is_some_and(|span| &toml[span.range.clone()] == "07:30:00");
        assert!(problems.iter().any(at_value), "{toml}");
    };
    let node = &schema["properties"]["node"]["items"];
    keys(&schema).iter().for_each(|key| refuses(format!("{key} = 07:30:00")));
    keys(&schema["properties"]["budget"]).iter().for_each(|key| refuses(format!("budget.{key} = 07:30:00")));
    keys(&schema["properties"]["params"]["additionalProperties"])
        .iter()
        .for_each(|key| refuses(format!("params.a.{key} = 07:30:00")));
    keys(node).iter().for_each(|key| refuses(format!("defaults.prompt = 'x'\nnode = [{{ {key} = 07:30:00 }}]")));
    keys(&node["properties"]["gates"]["items"])
        .iter()
        .for_each(|key| refuses(format!("node = [{{ gates = [{{ {key} = 07:30:00 }}] }}]")));
    for table in ["for_each", "loop"] {
        keys(&node["properties"][table])
            .iter()
            .for_each(|key| refuses(format!("node = [{{ {table}.{key} = 07:30:00 }}]")));
    }
}
