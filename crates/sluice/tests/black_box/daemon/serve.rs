//! `sluice serve` and `sluice service`.

use rustix::process::Signal;

use super::{NOTIFY, Station};

#[test]
fn a_second_daemon_is_refused_until_the_first_has_ended_in_any_way() {
    let station = Station::new("");
    for (signal, status) in [(Signal::TERM, Some(0)), (Signal::KILL, None), (Signal::INT, Some(0))] {
        let mut daemon = station.serve();
        station.sluice(&["serve", "--listen", "127.0.0.1:0"]).exits(2).says("already running");
        assert_eq!(daemon.signal(signal).status, status);
    }
}

#[test]
fn changes_are_answered_with_no_timer_and_those_made_while_it_was_down_once() {
    let station = Station::new("sweep.fast = '100d'");
    station.rule("greet", &format!("when = 'true'\ntrigger.on = ['task_created']\n{NOTIFY}"));
    station.rule("urgent", &format!("when = 'task.prop.priority == \"high\"'\n{NOTIFY}"));
    let mut daemon = station.serve();
    let task = station.task("live");
    daemon.says("ran greet");
    // Setting a property records no event.
    station.ok(&["task", "set", &task, "priority", "high"]);
    daemon.says("ran urgent").signal(Signal::KILL);

    station.task("while down");
    station.serve().says("ran greet");
    assert_eq!(station.notified(), ["live", "live", "while down"]);
}

#[test]
fn a_window_ends_on_time() {
    let station = Station::new("sweep.fast = '100d'");
    station.rule("soon", &format!("when = 'true'\ngates.approval = {{ mode = 'delay', window = '300ms' }}\n{NOTIFY}"));
    station.task("a");
    station.serve().says("ran soon");
    assert!(station.column(&["events"], "kind").contains(&"gate_resolved".to_owned()));
}

#[test]
fn an_edit_takes_effect_and_a_broken_one_turns_off_only_its_workflow() {
    let station = Station::new("sweep.fast = '100d'");
    let manifest = format!("when = 'true'\ntrigger.on = ['task_created']\n{NOTIFY}");
    let mut daemon = station.serve();
    station.rule("first", &manifest).rule("second", &manifest).task("one");
    daemon.says("ran second");

    station.rule("first", &manifest.replace("'true'", "'task.titel == \"\"'"));
    daemon.says("the workflow first does not load");
    station.task("two");
    daemon.says("ran second");
    station.rule("first", &manifest);
    daemon.says("ran first");

    let config = station.home.join("config.toml");
    let good = station.read(&config);
    station.write(&config, "sweep.fast = soon");
    daemon.says("the profile stays as it was");
    station.write(&config, format!("{good}\nworkflows.first.enabled = false"));
    daemon.says("reloaded");
    station.task("three");
    daemon.says("ran second");
    assert_eq!(station.notified(), ["one", "one", "two", "two", "three"]);
}

#[test]
fn a_waiting_run_goes_on_when_its_gate_is_resolved() {
    let station = Station::new("");
    station.write("p/pipeline.toml", "node = [{ id = 'ship', approval = 'Ship it?', run = 'echo shipped >> log' }]");
    station.sluice(&["run", "p"]).exits(3);
    let mut daemon = station.serve();
    station.ok(&["gates", "resolve", "1", "approve"]);
    daemon.says("run p: success");
    assert_eq!(station.read("log"), "shipped\n");
}

#[test]
fn runs_that_are_approved_together_go_on_sixteen_at_a_time() {
    let station = Station::new("");
    let command = r#"cd "$HOME"; mkdir -p at/$name; ls at | wc -l >> counts
        until [ $(wc -l < counts) -ge 16 ]; do sleep 0.1; done; rmdir at/$name"#;
    station.write(
        "p/pipeline.toml",
        format!("params.name = {{}}\nnode = [{{ id = 'a', approval = 'Go?', run = '''{command}''' }}]"),
    );
    for gate in 1..=20 {
        station.sluice(&["run", "p", "-p", &format!("name=n{gate}")]).exits(3);
        station.ok(&["gates", "resolve", &gate.to_string(), "approve"]);
    }
    let mut daemon = station.serve();
    (0..20).for_each(|_| _ = daemon.says(": success"));
    let counts = station.read("../counts");
    assert_eq!(counts.lines().map(|count| count.trim().parse::<u32>().unwrap()).max(), Some(16), "{counts}");
}

#[test]
fn runs_that_wait_for_a_quota_leave_room_for_others() {
    let station = Station::new("");
    let refused = "agents.a = { kind = 'command', command = ['echo', 'HTTP 429 usage limit'] }\nparams.name = {}";
    station.write(
        "p/pipeline.toml",
        format!("{refused}\nnode = [{{ id = 'a', approval = 'Go?', agent = 'a', prompt = 'p' }}]"),
    );
    station.write("free/pipeline.toml", "node = [{ id = 'a', approval = 'Go?', run = 'true' }]");
    (1..=16).for_each(|number| _ = station.sluice(&["run", "p", "-p", &format!("name=n{number}")]).exits(3));
    station.sluice(&["run", "free"]).exits(3);
    (1..=17).for_each(|gate| _ = station.ok(&["gates", "resolve", &gate.to_string(), "approve"]));
    station.serve().says("run free: success");
}

#[test]
fn a_turn_that_was_cut_short_goes_on_and_repeats_no_finished_node() {
    for signal in [Signal::TERM, Signal::KILL] {
        let station = Station::new("");
        let latch = station.latch("../latch");
        let nodes = r#"node = [
            { id = 'first', run = 'echo first >> "$HOME/log"' },
            { id = 'slow', depends_on = ['first'], run = 'mkdir "$HOME/tried" && cat "$HOME/latch"; echo slow >> "$HOME/log"' },
        ]"#;
        station.profile("pipelines/two/pipeline.toml", nodes);
        station.profile("intents/two/intent.toml", "summary = 'x'\nprovider = 'task'\npipeline = 'two'");
        station.rule("go", "when = 'true'\nlimits.per_day = 9\n[[step]]\nuse = 'turn.start'\nintent = 'two'").task("a");
        let mut daemon = station.serve();
        let _held = latch.reached();
        daemon.signal(signal);

        station.serve().says("turn two/1 on");
        assert_eq!(station.column(&["turns"], "state"), ["settled"]);
        assert_eq!(station.read("../log"), "first\nslow\n");
    }
}

#[test]
fn sweeps_at_once_and_a_kill_in_the_middle_of_a_step_notify_once() {
    let command = r#"cat >> "$HOME/log"; ! mkdir "$HOME/tried" || cat "$HOME/latch""#;
    let station = Station::new(&format!("notify.command = '{command}'"));
    let latch = station.latch("../latch");
    station.rule("tell", &format!("when = 'true'\n{NOTIFY}"));
    let titles = ["a", "b", "c", "d", "e"];
    titles.iter().for_each(|title| drop(station.task(title)));
    let mut doomed = station.spawn(&["sweep"]);
    let held = latch.reached();
    let mut others = [0; 3].map(|_| station.spawn(&["sweep"]));
    doomed.signal(Signal::KILL);
    drop(held);
    others.iter_mut().for_each(|sweep| drop(sweep.wait().exits(0)));
    assert_eq!(station.notified(), titles);
    assert_eq!(station.read("../log"), "a\nb\nc\nd\ne\n");
}

#[test]
fn a_service_file_names_this_program_and_its_home_and_no_token() {
    let station = Station::new("");
    let install = |manager| {
        let mut command = station.command(&["service", "install", "--manager", manager, "--listen", "127.0.0.1:9"]);
        station.finish(command.env("SLUICE_HOME", "50% <a> & \"b\"").env("GITHUB_TOKEN", "secret")).exits(0)
    };
    install("systemd").says("systemctl --user enable --now sluice");
    let unit = station.read(station.root.join(".config/systemd/user/sluice.service"));
    assert!(unit.contains("sluice\" \"serve\" \"--listen\" \"127.0.0.1:9\"\n"), "{unit}");
    assert!(unit.contains(r#"/my projét/50%% <a> & \"b\"""#) && !unit.contains("secret"), "{unit}");

    install("launchd").says("launchctl bootstrap");
    let agent = station.read(station.root.join("Library/LaunchAgents/dev.sluice.serve.plist"));
    assert!(agent.contains("/50% &lt;a> &amp; \"b\"</string>") && !agent.contains("secret"), "{agent}");
}
