//! Sweeps over a real store, under a clock that the test moves.

mod rules;
mod schedules;
mod simulation;

use std::fs;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sluice_core::duration;
use sluice_core::workflow::events::Event;
use sluice_core::workflow::tasks::Actor;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::view::{self, ItemView};
use super::{Reach, Swept, control};
use crate::home::Home;
use crate::store::Store;
use crate::store::events::{self, Filter};
use crate::task::capture::{NewTask, Writer};
use crate::task::verb::Order;
use crate::world::World;

/// New York's rules, which need no zone database: in 2031 the clocks change on 9 March and 2 November.
const ZONE: &str = "EST5EDT,M3.2.0,M11.1.0";
const NOTIFY: &str = "[[step]]\nuse = 'notify.self'";

struct Rig {
    _folder: TempDir,
    world: World,
    store: Store,
    time: Arc<Mutex<Timestamp>>,
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

impl Rig {
    /// Each workflow is a name, its manifest after the provider, and the text of its notifications.
    fn new(start: &str, workflows: &[(&str, &str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        fs::write(home.config_file(), "notify.desktop = false").unwrap();
        let (world, store) = (World::load(&home).unwrap(), Store::open(&home).unwrap());
        let mut rig = Self { _folder: folder, world, store, time: Arc::new(Mutex::new(start.parse().unwrap())) };
        rig.edit(workflows);
        assert!(rig.world.profile.broken.is_empty(), "{:?}", view::broken(&rig.world.profile));
        rig
    }

    fn edit(&mut self, workflows: &[(&str, &str, &str)]) {
        for (name, manifest, text) in workflows {
            let folder = self.world.home.profile().join("workflows").join(name);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("workflow.toml"), format!("summary = 'x'\nprovider = 'task'\n{manifest}")).unwrap();
            fs::write(folder.join("text.md.tmpl"), text).unwrap();
        }
        let (mut world, time) = (World::load(&self.world.home).unwrap(), self.time.clone());
        Arc::make_mut(&mut world.profile).workflows.retain(|workflow| !workflow.bundled);
        let (zone, clock) = (TimeZone::posix(ZONE).unwrap(), Arc::new(move || *time.lock().unwrap()));
        self.world = World { zone, clock, ..world };
    }

    /// Sets `notify.command` to a program, or to none.
    fn notify_with(&mut self, program: Option<&str>) {
        Arc::make_mut(&mut self.world.config).workflows.notify_command = Vec::from_iter(program.map(str::to_owned));
    }

    /// Moves the clock by a duration, which may start with `-`.
    fn pass(&mut self, time: &str) -> &mut Self {
        let length = duration::parse(time.trim_start_matches('-')).unwrap();
        *self.time.lock().unwrap() += if time.starts_with('-') { -length } else { length };
        self
    }

    fn writer(world: &World) -> Writer<'_> {
        let now = world.now().to_zoned_datetime(world.zone.clone());
        Writer { rules: &world.profile.tasks, actor: Actor::Person, now }
    }

    /// Returns its unit.
    fn task(&mut self, title: &str, repo: &str) -> String {
        let new = NewTask { title: title.to_owned(), repo: repo.to_owned(), ..NewTask::default() };
        Self::writer(&self.world).capture(&mut self.store, new).unwrap().unit()
    }

    fn set(&mut self, task: &str, prop: &str, value: &str) {
        Self::writer(&self.world).set(&mut self.store, task, prop, value).unwrap();
    }

    fn verb(&mut self, verb: &str, task: &str) {
        let run = |scene: crate::world::Scene| Order::typed(scene, verb, task, &[], Actor::Person)?.run(scene, None);
        self.world.write(&mut self.store, run).unwrap();
    }

    fn sweep(&mut self) -> Swept {
        block_on(super::sweep(&self.world, &mut self.store, Reach::Thorough, &CancellationToken::new())).unwrap()
    }

    fn apply(&mut self, id: &str) {
        block_on(control::apply(&self.world, &mut self.store, &[id.to_owned()])).unwrap();
    }

    fn plan(&self) -> Vec<ItemView> {
        self.world.read(&self.store, view::stored).unwrap()
    }

    fn events(&self, kind: &str) -> Vec<Event> {
        let all = events::since(self.store.read(), Filter::default(), 0).map(Result::unwrap);
        all.filter(|event| event.kind == kind).collect()
    }

    /// The texts that a workflow has notified.
    fn said(&self, workflow: &str) -> Vec<String> {
        self.events("notified").into_iter().filter(|event| event.key == workflow).map(|event| event.data).collect()
    }
}
