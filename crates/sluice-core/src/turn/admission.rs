//! Whether a workflow may start one more turn on a unit, given the turns that it has had.

use jiff::Timestamp;

use super::{Turn, TurnState};
use crate::workflow::settings::Settings;
use crate::workflow::step::{OpenQuestion, TurnStart};

pub struct Admission<'a> {
    pub step: &'a TurnStart,
    pub settings: &'a Settings,
    /// The unit's turns, oldest first.
    pub turns: &'a [Turn],
}

impl Admission<'_> {
    /// On a pull request that is now at `head`. `answered` says that the open question has an answer on its way.
    pub fn round_refusal(&self, head: &str, answered: bool, today: Timestamp) -> Option<String> {
        if let Some(busy) = self.turns.iter().find(|turn| turn.state.is_running()) {
            return Some(format!("the turn {} is at work on it", busy.key()));
        }
        match self.open_turn() {
            Some(asked) if answered => return Some(format!("the turn {} is about to get its answer", asked.key())),
            Some(asked) if self.step.open_question == OpenQuestion::Hold || asked.head == head => {
                return Some(format!("the turn {} waits for your answer", asked.key()));
            }
            _ => {}
        }
        let limit = self.settings.turns_per_unit_per_day;
        let used = self.turns.iter().filter(|turn| turn.workflow.is_some() && turn.sent_at >= today).count();
        (used >= limit as usize).then(|| format!("it has had today's {limit} turns (turns.per_unit_per_day)"))
    }

    /// On any other unit. `used` counts the turns that workflows have started on such units today.
    pub fn refusal(&self, used: u32) -> Option<String> {
        let limit = self.settings.turns_per_day;
        match self.open_turn() {
            Some(open) if open.state == TurnState::Asked => {
                Some(format!("the turn {} waits for your answer", open.key()))
            }
            Some(open) => Some(format!("the turn {} is still open on it", open.key())),
            None => (used >= limit).then(|| format!("workflows have started today's {limit} turns (turns.per_day)")),
        }
    }

    /// The intent's turn that is still open on the unit.
    pub fn open_turn(&self) -> Option<&Turn> {
        self.turns.iter().rfind(|turn| turn.intent == self.step.intent && turn.state.is_open())
    }
}

#[cfg(test)]
mod tests {
    use super::TurnState::*;
    use super::*;
    use crate::workflow::intent::Runner;

    const TODAY: Timestamp = Timestamp::constant(86_400, 0);

    fn turn(intent: &str, state: TurnState) -> Turn {
        let (intent, head, workflow) = (intent.to_owned(), "old".to_owned(), Some("w".to_owned()));
        Turn { id: 7, intent, state, head, workflow, sent_at: TODAY, ..Turn::default() }
    }

    fn ask<T>(open_question: OpenQuestion, turns: &[Turn], question: impl Fn(Admission) -> T) -> T {
        let step = TurnStart { intent: "review".into(), stage: None, runner: Runner::Session, open_question };
        question(Admission { step: &step, settings: &Settings::default(), turns })
    }

    #[test]
    fn an_open_question_holds_a_round_unless_the_head_moved_and_the_step_replaces() {
        use OpenQuestion::*;
        for (policy, head, answered, refusal) in [
            (Hold, "new", false, Some("the turn review/7 waits for your answer")),
            (ReplaceIfMoved, "old", false, Some("the turn review/7 waits for your answer")),
            (ReplaceIfMoved, "new", true, Some("the turn review/7 is about to get its answer")),
            (ReplaceIfMoved, "new", false, None),
        ] {
            let found = ask(policy, &[turn("review", Asked)], |it| it.round_refusal(head, answered, TODAY));
            assert_eq!(found.as_deref(), refusal, "{policy} on {head}");
        }
    }

    #[test]
    fn any_running_turn_makes_a_pull_request_busy_but_only_its_own_intent_holds_another_unit() {
        let round = |turn| ask(OpenQuestion::Hold, &[turn], |it| it.round_refusal("old", false, TODAY));
        assert_eq!(round(turn("act", Sent)).unwrap(), "the turn act/7 is at work on it");
        assert_eq!(round(turn("act", Asked)), None);
        let other = |turn| ask(OpenQuestion::ReplaceIfMoved, &[turn], |it| it.refusal(0));
        assert_eq!(other(turn("act", Started)), None);
        assert_eq!(other(turn("review", Failed)), None);
        assert_eq!(other(turn("review", Started)).unwrap(), "the turn review/7 is still open on it");
        assert_eq!(other(turn("review", Asked)).unwrap(), "the turn review/7 waits for your answer");
    }

    #[test]
    fn the_caps_count_what_workflows_started_today() {
        let capped = |turns: &[Turn]| ask(OpenQuestion::Hold, turns, |it| it.round_refusal("", false, TODAY).is_some());
        let five = vec![turn("review", Done); 5];
        assert!(capped(&five));
        assert!(!capped(&[&five[1..], &[Turn { workflow: None, ..five[0].clone() }]].concat()));
        assert!(!capped(&[&five[1..], &[Turn { sent_at: Timestamp::UNIX_EPOCH, ..five[0].clone() }]].concat()));
        assert_eq!(ask(OpenQuestion::Hold, &[], |it| [19, 20].map(|used| it.refusal(used).is_some())), [false, true]);
    }
}
