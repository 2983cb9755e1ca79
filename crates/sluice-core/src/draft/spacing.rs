//! How soon a workflow may draft again for the same unit and person.

use jiff::Timestamp;

use super::Draft;
use super::delivery::{Dropped, Status};
use crate::duration;
use crate::workflow::step::{Delivery, DraftPropose, Ended, Spacing};

/// Why the step may not draft for `person` now. `earlier` is all that its workflow has proposed for the unit, oldest
/// first, and `stays_ended` says whether the task of one of them is still ended and no other has taken its place.
pub fn refusal(
    step: &DraftPropose,
    person: &str,
    earlier: &[Draft],
    stays_ended: impl Fn(&Draft) -> bool,
    now: Timestamp,
) -> Option<String> {
    // A workflow's steps do not hold each other back: it may react and also reply.
    let is_alike = |draft: &&Draft| {
        let same_kind = (draft.post.delivery == Delivery::Reaction) == (step.delivery == Delivery::Reaction);
        same_kind
            && draft.origin.intent.is_none()
            && draft.origin.purpose == step.purpose
            && draft.origin.person == person
    };
    earlier.iter().rev().filter(is_alike).find_map(|draft| {
        let (id, status) = (draft.id, draft.progress.status);
        let Some(settled_at) = draft.settled_at else { return Some(format!("draft {id} is still {status}")) };
        let spacing = match draft.progress.dropped {
            Some(Dropped::TaskEnded) if step.ended == Ended::Hold => {
                return stays_ended(draft).then(|| format!("draft {id} was withdrawn when its task ended"));
            }
            _ if status == Status::Sent => step.repeat_after_sent?,
            _ => Spacing::After(step.repeat_after?),
        };
        match spacing {
            Spacing::Forever => Some(format!("draft {id} was sent, and it is not repeated")),
            Spacing::After(wait) => (now.duration_since(settled_at) < wait)
                .then(|| format!("draft {id} was {status} less than {} ago", duration::display(wait))),
        }
    })
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::super::delivery::Progress;
    use super::super::{Origin, Post, audience};
    use super::*;

    #[test]
    fn each_way_of_settling_has_its_own_spacing() {
        let (hour, start) = (SignedDuration::from_hours(1), Timestamp::UNIX_EPOCH);
        let step = DraftPropose {
            repeat_after: Some(hour),
            repeat_after_sent: Some(Spacing::After(3 * hour)),
            ..audience::tests::step()
        };
        let refused = |step: &DraftPropose, person, status: Status, dropped, hours: i32| {
            let mut progress = Progress::default();
            (progress.status, progress.dropped) = (status, dropped);
            let draft = Draft {
                id: 1,
                marker: String::new(),
                origin: Origin { purpose: "nudge".into(), ..Origin::default() },
                post: Post::new(Delivery::Comment, ""),
                progress,
                created_at: start,
                settled_at: status.is_settled().then_some(start),
            };
            refusal(step, person, &[draft], |_| hours < 100, start + hours * hour).unwrap_or_default()
        };
        assert_eq!(refused(&step, "", Status::Failed, None, 99), "draft 1 is still failed");
        assert_eq!(refused(&step, "slack:U2", Status::Held, None, 0), "");
        assert_eq!(refused(&step, "", Status::Sent, None, 2), "draft 1 was sent less than 3h ago");
        assert_eq!(refused(&step, "", Status::Sent, None, 3), "");
        let (discarded, ended) = (Some(Dropped::Discarded), Some(Dropped::TaskEnded));
        assert_eq!(refused(&step, "", Status::Dropped, discarded, 0), "draft 1 was dropped less than 1h ago");
        assert_eq!(refused(&step, "", Status::Dropped, discarded, 1), "");
        assert_eq!(refused(&step, "", Status::Dropped, ended, 99), "draft 1 was withdrawn when its task ended");
        assert_eq!(refused(&step, "", Status::Dropped, ended, 100), "");
        let other = DraftPropose { ended: Ended::Repeat, repeat_after_sent: Some(Spacing::Forever), ..step };
        assert_eq!(refused(&other, "", Status::Dropped, ended, 1), "");
        assert_eq!(refused(&other, "", Status::Sent, None, 9999), "draft 1 was sent, and it is not repeated");
    }
}
