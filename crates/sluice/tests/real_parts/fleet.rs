//! A real Temporal server, a bare git remote, and workers that each have a home of their own.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::Command;

use crate::background::Background;
use crate::sandbox::Sandbox;
use crate::tools::{in_repository, installed};

pub struct Fleet {
    pub server: Option<Background>,
    pub sandbox: Sandbox,
    port: String,
}

impl Fleet {
    /// `agent` is the script of the default agent, on the run's machine and on each worker.
    pub fn new(files: &[(&str, &str)], agent: &str) -> Self {
        let sandbox = Sandbox::repository(files);
        sandbox.script_agent(agent).sh("git init -q --bare ../remote.git");
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let mut fleet = Self { server: None, sandbox, port };
        fleet.start_server();
        fleet
    }

    pub fn start_server(&mut self) {
        let start = r#"exec "$0" server start-dev --headless --log-level never --ip 127.0.0.1 --port "$1" --db-filename ../db >&2"#;
        let mut command = self.sandbox.program("sh", &["-c", start]);
        command.arg(installed("temporal/env/bin/temporal")).arg(&self.port).env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        self.server.insert(Background::start(&mut command)).says("Server:");
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// What Temporal's own command line prints.
    pub fn temporal(&self, args: &[&str]) -> String {
        let mut command = self.sandbox.program(installed("temporal/env/bin/temporal").to_str().unwrap(), args);
        self.sandbox.finish(command.env("TEMPORAL_ADDRESS", self.address())).exits(0).stdout
    }

    /// Nodes get its name as `$WORKER`. Only the test's own bookkeeping goes through `$ROOT`.
    pub fn worker(&self, name: &str, args: &[&str]) -> Background {
        let home = self.sandbox.root.join(name);
        fs::create_dir_all(&home).unwrap();
        fs::copy(self.sandbox.root.join("agent.sh"), home.join("agent.sh")).unwrap();
        let config = self.sandbox.read(self.sandbox.home.join("config.toml"));
        self.sandbox.write(home.join("config.toml"), format!("{config}models = {{ low = 'model-of-{name}' }}\n"));
        let mut command = self.program("sluice-worker", args);
        command.env("TEMPORAL_ADDRESS", self.address()).env("HOME", &home).env("SLUICE_HOME", &home).current_dir(&home);
        let mut worker = Background::start(command.env("WORKER", name));
        worker.says("takes up to");
        worker
    }

    /// Names the server and the remote in the run's `config.toml`.
    pub fn configure(&self) {
        let workers = format!("[workers]\ntemporal = '{}'\ngit_remote = 'fleet'", self.address());
        self.sandbox.sh(&format!(r#"git remote add fleet ~/remote.git; echo "{workers}" >> ~/home/config.toml"#));
    }

    /// `sluice`, with `sluice-worker` on its `PATH`.
    pub fn sluice(&self, args: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_sluice"), args)
    }

    pub fn run(&self, args: &[&str]) -> Command {
        let mut command =
            self.sluice(&["run", "--json", "--temporal", &self.address(), "--git-remote", "../remote.git"]);
        command.args(args);
        command
    }

    /// Returns once a node on this worker is at `cat "$ROOT/$WORKER.latch"`, and holds it there until dropped.
    pub fn hold(&self, worker: &str) -> File {
        File::options().write(true).open(self.sandbox.root.join(format!("{worker}.latch"))).unwrap()
    }

    pub fn remote_refs(&self) -> String {
        self.sandbox.sh("git ls-remote ../remote.git")
    }

    fn program(&self, program: &str, args: &[&str]) -> Command {
        let built = in_repository("crates/sluice-worker/target/debug");
        let mut command = self.sandbox.program(program, args);
        command
            .env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", built.display()))
            .env("ROOT", &self.sandbox.root);
        command
    }
}
