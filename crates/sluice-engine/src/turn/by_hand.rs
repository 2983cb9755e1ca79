//! A turn that a person asks for. No cap or daily budget applies to it.

use anyhow::Result;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::turn::{Turn, TurnState};
use sluice_core::workflow::facts::{Provider, pr};
use sluice_core::workflow::intent::{Placement, Runner};
use sluice_core::workflow::profile::Part;
use sluice_core::workflow::step::Stage;
use sluice_core::workflow::unit;
use sluice_core::workspace::check_repo;
use tokio_util::sync::CancellationToken;

use super::Restraints;
use super::drive::{Claim, OnStop};
use crate::run::Observer;
use crate::store::{Store, turns};
use crate::world::{Scene, World};
use crate::{gate, provider};

#[derive(Debug, Clone, Copy, Default)]
pub struct ByHand<'a> {
    pub intent: &'a str,
    /// As it was typed.
    pub unit: &'a str,
    pub guidance: &'a str,
    /// For an intent whose repository is an input, or a unit that has none.
    pub repo: Option<&'a str>,
    /// Start a new session, whatever the intent's first runner is.
    pub headless: bool,
}

/// Runs the turn in this process. It is dismissed on `stop`, or the daemon would go on with what the person stopped.
pub async fn run_by_hand(
    world: &World,
    asked: ByHand<'_>,
    stop: CancellationToken,
    observer: &mut dyn Observer,
) -> Result<Turn> {
    let mut store = Store::open(&world.home)?;
    gate::require_person("start a turn")?;
    let pull = provider::github::watch(world, &mut store, asked.unit).await?;
    let asked = ByHand { unit: pull.as_deref().unwrap_or(asked.unit), ..asked };
    // One transaction, so that a daemon does not take it first.
    let (claim, turn) = world.write(&mut store, |scene| {
        let turn = send_by_hand(scene, asked)?;
        Ok((Claim::take(scene, turn.id, OnStop::Dismiss)?, turn))
    })?;
    // What it replaced may have left agents at work in the same folder.
    for replaced in turns::forsaken(store.read())? {
        super::drive(world.clone(), replaced.id, stop.clone()).await?;
    }
    match claim {
        Some(claim) => claim.drive(world, stop, observer).await,
        None => Ok(turn),
    }
}

/// Ends an open turn, and whatever a process that died left running of it.
pub async fn dismiss_by_hand(world: &World, store: &mut Store, id: i64) -> Result<Turn> {
    gate::require_person("dismiss a turn")?;
    world.write(store, |scene| {
        let problem = match turns::get(scene.db, id)? {
            Some(turn) if turn.state.is_open() => return super::dismiss(scene, &turn, "you dismissed it"),
            Some(turn) => format!("the turn {} is already {}", turn.key(), turn.state),
            None => format!("there is no turn {id}"),
        };
        Err(Problems::from(Diagnostic::new(problem).help("`sluice turns` lists them")).into())
    })?;
    super::drive(world.clone(), id, CancellationToken::new()).await
}

/// Records the turn, which is then due. Asking again for one that was cut short or has its answer returns that one.
pub fn send_by_hand(scene: Scene, asked: ByHand) -> Result<Turn> {
    gate::require_person("start a turn")?;
    let (profile, name) = (&scene.world.profile, asked.intent);
    let refuse = |problem: Diagnostic| Err(Problems::from(problem).into());
    if let Some(problems) = profile.problems_of(Part::Intent, name) {
        return Err(problems.clone().into());
    }
    let usable = || profile.intents.iter().filter(|intent| !intent.builds_brief);
    let Some(intent) = usable().find(|intent| intent.name == name) else {
        let problem = Diagnostic::new(format!("no intent that starts a turn is named `{name}`"));
        return refuse(problem.suggest(name, usable().map(|intent| &intent.name)));
    };
    let unit = provider::find(scene, asked.unit)?;
    let (shown, provider) = (unit::reference(&unit.id), unit::split(&unit.id).map(|(provider, _)| provider));
    if !provider.is_some_and(|provider| intent.providers.contains(&provider)) {
        let serves = intent.providers.iter().map(Provider::to_string).collect::<Vec<_>>().join(", ");
        return refuse(
            Diagnostic::new(format!("`{name}` does not serve {shown}")).help(format!("it serves: {serves}")),
        );
    }
    if asked.headless && !intent.runners.contains(&Runner::Headless) {
        return refuse(Diagnostic::new(format!("`headless` is not one of the runners of `{name}`")));
    }
    match (asked.repo, &intent.workspace) {
        (Some(repo), _) => check_repo(repo).map_err(Problems::from)?,
        (None, Some(Placement::RepoInput(input))) => {
            let problem = Diagnostic::new(format!("`{name}` takes its repository from the input `{input}`"));
            return refuse(problem.help("give it with --repo OWNER/REPO"));
        }
        (None, _) => {}
    }

    let is_same = |turn: &Turn| turn.intent == name;
    if let Some(waiting) = turns::unattended(scene.db, Some(&unit.id))?.into_iter().find(is_same) {
        let adds_nothing = asked.guidance.is_empty() || asked.guidance == waiting.guidance;
        if adds_nothing && !Restraints::of(scene)?.hold_back(scene, &waiting)? {
            return Ok(waiting);
        }
        super::end_early(scene, &waiting, TurnState::Replaced, &waiting.outcome)?;
    }
    let on_pull = provider == Some(Provider::Github);
    let earlier = turns::of_unit(scene.db, &unit.id)?;
    if let Some(busy) = earlier.iter().find(|turn| turn.state.is_running() && (on_pull || is_same(turn))) {
        let problem = Diagnostic::new(format!("the turn {} is at work on {shown}", busy.key()));
        return refuse(problem.help(format!("wait for it, or end it with `sluice turns dismiss {}`", busy.id)));
    }
    let stage = if unit.facts.read(pr::LAST_REVIEW_EXISTS) { Stage::FollowUp } else { Stage::First };
    let details = Turn {
        stage: if on_pull && name == "review" { stage.to_string() } else { String::new() },
        headless: asked.headless || intent.runners.first() == Some(&Runner::Headless),
        guidance: asked.guidance.to_owned(),
        repo: asked.repo.unwrap_or_default().to_owned(),
        ..Turn::default()
    };
    super::send(scene, intent, &unit, details)
}
