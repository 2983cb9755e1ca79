//! The part of `config.toml` that is about workflows. The fields follow the keys of the file.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::facts::{Facts, config};
use super::rules::WrittenApproval;
use crate::diagnostic::{Diagnostic, Span};
use crate::document::{Field, Table, Text};

const fn hours(count: i64) -> SignedDuration {
    SignedDuration::from_hours(count)
}

const fn days(count: i64) -> SignedDuration {
    hours(24 * count)
}

/// Declares settings with their defaults: `field: Type = default`.
macro_rules! settings {
    ($($(#[$about:meta])* pub struct $name:ident {
        $($(#[$meaning:meta])* $field:ident: $ty:ty $(= $default:expr)?,)*
    })*) => {$(
        $(#[$about])*
        #[derive(Debug, Clone)]
        pub struct $name { $($(#[$meaning])* pub $field: $ty,)* }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: settings!(@default $($default)?),)* }
            }
        }
    )*};
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

settings! {
    pub struct Settings {
        sweep_fast: SignedDuration = SignedDuration::from_mins(2),
        /// How often a service is read in full.
        sweep_slow: SignedDuration = hours(1),
        /// Automatic turns on units other than pull requests.
        turns_per_day: u32 = 20,
        turns_per_unit_per_day: u32 = 5,
        /// Over everything that workflows start.
        budget_per_day_usd: f64 = 50.0,
        /// A program and its arguments; empty with none. A string in the file becomes `sh -c`.
        notify_command: Vec<String>,
        notify_desktop: bool = true,
        /// How long events and finished work are kept.
        history_keep: SignedDuration = days(90),
        headless_per_call_usd: f64 = 0.5,
        headless_per_day_usd: f64 = 5.0,
        classify_per_day: u32 = 50,
        brief_enabled: bool,
        drafts_repeat_after: SignedDuration = days(7),
        /// How long a post may take to show, and so how far apart the reads are that look for one.
        drafts_confirm_after: SignedDuration = SignedDuration::from_secs(30),
        /// The least time between two posts to one service.
        drafts_pace: SignedDuration = SignedDuration::from_secs(1),
        ui_locale: Option<String>,
        tasks: TaskSettings,
        cleanup: Cleanup,
        github: Github,
        slack: Slack,
        overlays: BTreeMap<String, Overlay>,
    }

    pub struct TaskSettings {
        candidate_window: SignedDuration = days(14),
        candidate_cap: u32 = 5,
        stale_waiting_days: u32 = 2,
    }

    pub struct Cleanup {
        idle: SignedDuration = hours(2),
        asked_idle: SignedDuration = hours(4),
        manual_idle: SignedDuration = days(1),
        workspace_grace: SignedDuration = days(1),
        stale_workspace: SignedDuration = days(14),
        /// The names of ignored folders that hold no work.
        disposable: Vec<String> = ["node_modules", "target", ".venv", "dist"].map(String::from).into(),
    }

    /// `[plugins.github]`
    pub struct Github {
        enabled: bool,
        api_url: Option<String>,
        token_env: Option<String>,
        owners: Vec<String>,
        scope_repos: Vec<String>,
        address_reviews: bool = true,
        address_checks: bool = true,
        address_conflicts: bool = true,
        address_skip_reviewers: Vec<String>,
        ignore_checks: Vec<String>,
        stalled_review: SignedDuration = days(2),
        stalled_reply: SignedDuration = days(1),
        stalled_merge: SignedDuration = days(1),
        nudge_silent_days: u32 = 30,
    }

    /// `[plugins.slack]`
    pub struct Slack {
        enabled: bool,
        api_url: Option<String>,
        token_env: Option<String>,
        /// The conversations that may be posted in; absent, any.
        post_allowlist: Option<Vec<String>>,
        ended_after: SignedDuration = days(7),
        extraction_per_day: u32 = 500,
        /// How long a thread must have been quiet.
        extraction_quiet: SignedDuration = SignedDuration::from_secs(90),
        /// Also the threads that were there before the first read.
        extraction_backlog: bool,
    }
}

/// `[workflows.<name>]`. Its predicates are compiled when it meets its workflow, whose provider they need.
#[derive(Debug, Clone)]
pub struct Overlay {
    pub span: Span,
    pub enabled: Option<bool>,
    pub observe: Option<bool>,
    pub only_when: Option<Text>,
    pub approval: WrittenApproval,
}

impl Settings {
    /// Reads its keys from the top of `config.toml`, all but `budget.per_day_usd`, whose table it shares.
    pub fn read(root: &Table) -> Self {
        let mut settings = Self::default();
        let interval = |field: &Field| match field.duration()? {
            SignedDuration::ZERO => field.reject(Diagnostic::new(format!("`{}` must be more than 0s", field.key()))),
            interval => Some(interval),
        };
        root.section("sweep", |sweep| {
            sweep.assign("fast", &mut settings.sweep_fast, interval);
            sweep.assign("slow", &mut settings.sweep_slow, interval);
        });
        root.section("turns", |turns| {
            turns.assign("per_day", &mut settings.turns_per_day, count);
            turns.assign("per_unit_per_day", &mut settings.turns_per_unit_per_day, count);
        });
        root.section("notify", |notify| {
            notify.assign("command", &mut settings.notify_command, command);
            notify.assign("desktop", &mut settings.notify_desktop, Field::bool);
        });
        root.section("history", |history| history.assign("keep", &mut settings.history_keep, interval));
        root.section("headless", |headless| {
            headless.assign("per_call_usd", &mut settings.headless_per_call_usd, dollars);
            headless.assign("per_day_usd", &mut settings.headless_per_day_usd, dollars);
        });
        root.section("classify", |classify| classify.assign("per_day", &mut settings.classify_per_day, count));
        root.section("brief", |brief| brief.assign("enabled", &mut settings.brief_enabled, Field::bool));
        root.section("drafts", |drafts| {
            drafts.assign("repeat_after", &mut settings.drafts_repeat_after, Field::duration);
            drafts.assign("confirm_after", &mut settings.drafts_confirm_after, interval);
            drafts.assign("pace", &mut settings.drafts_pace, Field::duration);
        });
        root.section("ui", |ui| settings.ui_locale = ui.get("locale").and_then(|field| field.string()));
        root.section("tasks", |tasks| settings.tasks.read(tasks));
        root.section("cleanup", |cleanup| settings.cleanup.read(cleanup));
        root.section("plugins", |plugins| {
            plugins.section("github", |github| settings.github.read(github));
            plugins.section("slack", |slack| settings.slack.read(slack));
        });
        for field in root.get("workflows").and_then(|field| field.table()).iter().flat_map(Table::fields) {
            settings.overlays.extend(Overlay::read(&field).map(|overlay| (field.key().to_owned(), overlay)));
        }
        settings
    }

    /// The `config.*` facts.
    pub fn facts(&self) -> Facts {
        let mut facts = Facts::default();
        facts
            .set(config::CLEANUP_IDLE, self.cleanup.idle)
            .set(config::CLEANUP_ASKED_IDLE, self.cleanup.asked_idle)
            .set(config::CLEANUP_MANUAL_IDLE, self.cleanup.manual_idle)
            .set(config::CLEANUP_WORKSPACE_GRACE, self.cleanup.workspace_grace)
            .set(config::CLEANUP_STALE_WORKSPACE, self.cleanup.stale_workspace)
            .set(config::DRAFTS_REPEAT_AFTER, self.drafts_repeat_after)
            .set(config::TASKS_STALE_WAITING_DAYS, self.tasks.stale_waiting_days)
            .set(config::TURNS_PER_DAY, self.turns_per_day)
            .set(config::GITHUB_NUDGE_SILENT_DAYS, self.github.nudge_silent_days);
        facts
    }
}

impl TaskSettings {
    fn read(&mut self, table: &Table) {
        table.assign("candidate_window", &mut self.candidate_window, Field::duration);
        table.assign("candidate_cap", &mut self.candidate_cap, count);
        table.assign("stale_waiting_days", &mut self.stale_waiting_days, |field| field.integer(0..=10_000));
    }
}

impl Cleanup {
    fn read(&mut self, table: &Table) {
        table.assign("idle", &mut self.idle, Field::duration);
        table.assign("asked_idle", &mut self.asked_idle, Field::duration);
        table.assign("manual_idle", &mut self.manual_idle, Field::duration);
        table.assign("workspace_grace", &mut self.workspace_grace, Field::duration);
        table.assign("stale_workspace", &mut self.stale_workspace, Field::duration);
        table.assign("disposable", &mut self.disposable, strings);
    }
}

impl Github {
    fn read(&mut self, table: &Table) {
        table.assign("enabled", &mut self.enabled, Field::bool);
        self.api_url = table.get("api_url").and_then(|field| field.string());
        self.token_env = table.get("token_env").and_then(|field| field.string());
        table.assign("owners", &mut self.owners, strings);
        table.section("scope", |scope| scope.assign("repos", &mut self.scope_repos, strings));
        table.assign("address_reviews", &mut self.address_reviews, Field::bool);
        table.assign("address_checks", &mut self.address_checks, Field::bool);
        table.assign("address_conflicts", &mut self.address_conflicts, Field::bool);
        table.assign("address_skip_reviewers", &mut self.address_skip_reviewers, strings);
        table.assign("ignore_checks", &mut self.ignore_checks, strings);
        table.section("stalled", |stalled| {
            stalled.assign("review", &mut self.stalled_review, Field::duration);
            stalled.assign("reply", &mut self.stalled_reply, Field::duration);
            stalled.assign("merge", &mut self.stalled_merge, Field::duration);
        });
        table.section("nudge", |nudge| nudge.assign("silent_days", &mut self.nudge_silent_days, count));
    }
}

impl Slack {
    fn read(&mut self, table: &Table) {
        table.assign("enabled", &mut self.enabled, Field::bool);
        self.api_url = table.get("api_url").and_then(|field| field.string());
        self.token_env = table.get("token_env").and_then(|field| field.string());
        self.post_allowlist = table.get("post_allowlist").and_then(|field| strings(&field));
        table.assign("ended_after", &mut self.ended_after, Field::duration);
        table.section("extraction", |extraction| {
            extraction.assign("per_day", &mut self.extraction_per_day, count);
            extraction.assign("quiet", &mut self.extraction_quiet, Field::duration);
            extraction.assign("backlog", &mut self.extraction_backlog, Field::bool);
        });
    }
}

impl Overlay {
    fn read(field: &Field) -> Option<Self> {
        let table = field.table()?;
        let mut overlay = Self {
            span: field.key_span(),
            enabled: table.get("enabled").and_then(|field| field.bool()),
            observe: table.get("observe").and_then(|field| field.bool()),
            only_when: table.get("only_when").and_then(|field| field.text()),
            approval: WrittenApproval::default(),
        };
        table.section("gates", |gates| {
            gates.section("approval", |block| overlay.approval = WrittenApproval::read(block))
        });
        table.deny_unknown();
        Some(overlay)
    }
}

fn count(field: &Field) -> Option<u32> {
    field.integer(0..=u32::MAX)
}

pub fn dollars(field: &Field) -> Option<f64> {
    field.number(0.0..=1e9)
}

fn strings(field: &Field) -> Option<Vec<String>> {
    field.list(Field::string)
}

fn command(field: &Field) -> Option<Vec<String>> {
    match field.raw().as_str() {
        Some(line) => Some(["sh", "-c", line].map(String::from).into()),
        None => strings(field),
    }
}
