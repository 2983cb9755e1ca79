//! What goes wrong, and how it is put right again.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use fastrand::Rng;
use serde_json::Value;
use sluice_fakes::server::{self, Reply};

use crate::plant::{Plant, mount};

pub const KINDS: usize = 6;

pub enum Fault {
    Killed,
    DiskFull(PathBuf),
    ReadOnly(PathBuf),
    ServiceDown,
    /// It needs no undoing.
    Past,
}

/// Each kind comes once, and then they come at random.
pub fn strike(plant: &mut Plant, random: &mut Rng, turn: usize, kills: bool) -> Fault {
    let kind = if turn < KINDS { turn } else { random.usize(..KINDS + 2) };
    match kind {
        1 => {
            let path = plant.disk.join("ballast");
            let mut ballast = File::create(&path).unwrap();
            while ballast.write_all(&[0; 1 << 16]).is_ok() {}
            Fault::DiskFull(path)
        }
        2 => {
            let (state, project) = (plant.sandbox.home.join("state"), &plant.sandbox.project);
            let folder =
                random.choice([state.join("turns"), state.join("worktrees"), project.join(".sluice")]).unwrap();
            fs::create_dir_all(&folder).unwrap();
            mount(&["--bind", "-o", "ro", folder.to_str().unwrap(), folder.to_str().unwrap()]);
            Fault::ReadOnly(folder)
        }
        3 => {
            let workspaces = plant.list(&["workspace", "list"]);
            if let Some(worktree) = workspaces.iter().rfind(|workspace| workspace["main"] == false) {
                let _ = fs::remove_dir_all(worktree["path"].as_str().unwrap());
            }
            Fault::Past
        }
        4 => {
            let offset = random.choice(["+0", "-40m", "+3h", "-5h", "+11h", "+2d"]).unwrap();
            set_clock(plant, offset);
            Fault::Past
        }
        5 => {
            for service in plant.servers() {
                let mut random = random.fork();
                service.inject(move |_| match random.u8(..16) {
                    0..4 => Some(server::Fault::LoseReply),
                    4..8 => Some(server::Fault::status(502)),
                    8 => Some(server::Fault::Refuse(Reply::new(429, Value::Null).header("retry-after", 2))),
                    _ => None,
                });
            }
            Fault::ServiceDown
        }
        _ if kills => {
            plant.kill();
            Fault::Killed
        }
        _ => Fault::Past,
    }
}

impl Fault {
    pub fn lift(self, plant: &mut Plant) {
        match self {
            Self::Killed => plant.start(),
            Self::DiskFull(ballast) => fs::remove_file(ballast).unwrap(),
            Self::ReadOnly(folder) => {
                assert!(Command::new("umount").arg("--lazy").arg(folder).status().unwrap().success())
            }
            Self::ServiceDown => plant.servers().iter().for_each(|service| service.heal()),
            Self::Past => {}
        }
    }
}

/// Moves the wall clock of every sluice process, to an offset from the true time.
pub fn set_clock(plant: &Plant, offset: &str) {
    let (clock, next) = (plant.sandbox.root.join("clock"), plant.sandbox.root.join("next clock"));
    fs::write(&next, offset).and_then(|()| fs::rename(next, clock)).unwrap();
}
