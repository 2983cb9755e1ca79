//! The file that makes the system keep `sluice serve` running: a systemd user unit, or a launchd agent.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;

use crate::home::Home;

const LABEL: &str = "dev.sluice.serve";
/// What the daemon needs of the shell's environment to find its home and its agents. Never a token.
const INHERITED: [&str; 4] = ["PATH", "SLUICE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };

    pub fn file(self) -> Result<PathBuf> {
        let base = etcetera::choose_base_strategy().context("there is no home folder; set HOME")?;
        Ok(match self {
            Self::Systemd => base.config_dir().join("systemd/user/sluice.service"),
            Self::Launchd => base.home_dir().join(format!("Library/LaunchAgents/{LABEL}.plist")),
        })
    }

    pub fn start_command(self) -> String {
        match self {
            Self::Systemd => "systemctl --user daemon-reload && systemctl --user enable --now sluice".to_owned(),
            Self::Launchd => format!("launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/{LABEL}.plist"),
        }
    }

    pub fn stop_command(self) -> String {
        match self {
            Self::Systemd => "systemctl --user disable --now sluice".to_owned(),
            Self::Launchd => format!("launchctl bootout gui/$(id -u)/{LABEL}"),
        }
    }

    /// The file's text, for this very program with these arguments.
    pub fn definition(self, home: &Home, arguments: &[String]) -> Result<String> {
        let text = |path: &Path| path.to_str().map(str::to_owned).context("a service's paths must be UTF-8");
        let command: Vec<String> = [text(&std::env::current_exe()?)?].into_iter().chain(arguments.to_vec()).collect();
        let mut environment = Vec::new();
        for (name, value) in INHERITED.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?))) {
            match name {
                _ if value.is_empty() => {}
                "PATH" => environment.push((name, value)),
                _ => environment.push((name, text(&std::path::absolute(value)?)?)),
            }
        }
        let mut values = command.iter().chain(environment.iter().map(|(_, value)| value));
        ensure!(values.all(|value| !value.contains(char::is_control)), "a service's paths cannot hold line breaks");
        Ok(match self {
            Self::Systemd => unit(&command, &environment),
            Self::Launchd => agent(&command, &environment, &text(&home.state().join("serve.log"))?),
        })
    }

    pub fn install(self, home: &Home, arguments: &[String]) -> Result<PathBuf> {
        let (file, definition) = (self.file()?, self.definition(home, arguments)?);
        crate::home::create_private(home.state())?;
        let written = fs::create_dir_all(file.parent().unwrap_or(&file)).and_then(|()| fs::write(&file, definition));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        Ok(file)
    }
}

fn unit(command: &[String], environment: &[(&str, String)]) -> String {
    let quote = |word: &str| format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"));
    // systemd expands `$` in the arguments of a command, and nowhere else.
    let arguments = command[1..].iter().map(|word| quote(&word.replace('$', "$$")));
    let command: Vec<String> = [quote(&command[0])].into_iter().chain(arguments).collect();
    let line = |(name, value): &(&str, String)| format!("Environment={}\n", quote(&format!("{name}={value}")));
    let (command, environment) = (command.join(" "), environment.iter().map(line).collect::<String>());
    format!(
        "[Unit]\nDescription=sluice: workflows and the cockpit\n\n\
         [Service]\nExecStart={command}\n{environment}Restart=on-failure\nRestartSec=10\n\
         # Only sluice is asked to stop, so that it can leave its agents' work ready to continue.\nKillMode=mixed\n\n\
         [Install]\nWantedBy=default.target\n"
    )
}

fn agent(command: &[String], environment: &[(&str, String)], log: &str) -> String {
    let string = |text: &str| format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;"));
    let command: String = command.iter().map(|word| string(word)).collect();
    let environment: String = environment.iter().map(|(name, it)| format!("<key>{name}</key>{}", string(it))).collect();
    let log = string(log);
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array>{command}</array>
  <key>EnvironmentVariables</key><dict>{environment}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardOutPath</key>{log}
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
    )
}
