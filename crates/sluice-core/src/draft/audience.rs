//! Whom a draft addresses and which items it lists, and whether they still call for it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Origin;
use crate::task::item::{Ask, Item, ME};
use crate::workflow::facts::{Facts, Provider, held};
use crate::workflow::step::{Audience, DraftPropose, ItemChoice, Per, Target};
use crate::workflow::unit;
use crate::working_time;

/// One of the drafts that a `draft.propose` step makes, before it has words.
#[derive(Debug, Clone, PartialEq)]
pub struct Outline<'a> {
    /// The pull request or thread that it posts on or, as a direct message, speaks of. Empty with none.
    pub unit: &'a str,
    /// The item that it posts on.
    pub on: Option<&'a Item>,
    /// With one draft per person, whose this is; otherwise empty.
    pub person: &'a str,
    pub people: Vec<&'a str>,
    pub items: Vec<&'a Item>,
}

pub struct Surroundings<'a> {
    /// The first unit that can take a post; empty with none.
    pub unit: &'a str,
    pub items: &'a [Item],
    pub zone: &'a TimeZone,
    pub now: Timestamp,
}

/// Given a unit and a person, whether they are in its conversation, if that is known.
pub type Membership<'a> = &'a dyn Fn(&str, &str) -> Option<bool>;

pub fn outlines<'a>(step: &DraftPropose, around: &Surroundings<'a>, is_member: Membership) -> Vec<Outline<'a>> {
    let is_chosen = |ask: &Ask| match step.items {
        ItemChoice::All => true,
        ItemChoice::Owed => waited(ask).next().is_some(),
        ItemChoice::Resolved => !ask.is_open(),
        ItemChoice::Unowned => ask.is_unowned(),
        ItemChoice::UnownedAged => {
            ask.is_unowned() && working_time::whole_days(ask.asked_at, around.now, around.zone) >= 1
        }
    };
    let chosen: Vec<_> = around.items.iter().filter(|item| is_chosen(&item.ask)).collect();
    let whole = |unit, on, items| Outline { unit, on, person: "", people: Vec::new(), items };
    let places = match step.target {
        Target::Unit => vec![whole(around.unit, None, chosen)],
        Target::Item => chosen.into_iter().map(|item| whole(&item.unit, Some(item), vec![item])).collect(),
        Target::Person => {
            let thread = chosen.iter().map(|item| &*item.unit).find(|unit| service(unit) == Some(Provider::Slack));
            vec![whole(thread.unwrap_or(around.unit), None, chosen)]
        }
    };
    places.into_iter().flat_map(|place| address(step, is_member, place)).collect()
}

fn address<'a>(step: &DraftPropose, is_member: Membership, mut outline: Outline<'a>) -> Vec<Outline<'a>> {
    let unit = outline.unit;
    let is_reachable = |person: &str| service(unit).is_none_or(|there| service(person) == Some(there));
    let is_wanted = |person: &str| match step.to {
        Audience::All => true,
        to => is_member(unit, person) == Some(to == Audience::Members),
    };
    let people: BTreeSet<_> = outline.items.iter().flat_map(|item| waited(&item.ask)).collect();
    outline.people = people.into_iter().filter(|person| is_reachable(person) && is_wanted(person)).collect();
    let owed_by = |people: &[&str]| {
        outline.items.iter().copied().filter(|item| people.iter().any(|person| item.ask.waits_on(person))).collect()
    };
    if step.per == Per::Person {
        let own = |person: &&'a str| Outline { person, people: vec![person], items: owed_by(&[person]), ..outline };
        return outline.people.iter().map(own).collect();
    }
    if step.items == ItemChoice::Owed {
        outline.items = owed_by(&outline.people);
    }
    let lacks_items = step.items != ItemChoice::All && outline.items.is_empty();
    let lacks_people = step.to != Audience::All && outline.people.is_empty();
    if lacks_items || lacks_people { Vec::new() } else { vec![outline] }
}

/// The other people whom an ask waits on.
fn waited(ask: &Ask) -> impl Iterator<Item = &str> {
    ask.waits_on.iter().map(String::as_str).filter(|person| ask.is_open() && *person != ME)
}

/// The service of a unit or of a person.
fn service(key: &str) -> Option<Provider> {
    unit::split(key).map(|(provider, _)| provider)
}

/// The facts that `drafts.withdraw` reads. `items` are all those of its unit, and `members` says of each addressee
/// whether they are in the conversation that it posts in or, if it is `direct`, speaks of.
pub fn held_facts(origin: &Origin, direct: bool, unit_open: bool, items: &[Item], members: &[Option<bool>]) -> Facts {
    let people = &origin.people;
    let asks = || items.iter().map(|item| &item.ask);
    let listed = || items.iter().filter(|item| origin.items.contains(&item.id)).map(|item| &item.ask);
    let is_theirs = |ask: &Ask| people.iter().any(|person| ask.waits_on(person));
    let asks_me = |person: &String| asks().any(|ask| ask.requester == *person && ask.waits_on(ME));
    let owed = listed().filter(|ask| if people.is_empty() { ask.is_unowned() } else { is_theirs(ask) });
    let outside = members.iter().filter(|member| !direct && **member == Some(false));
    let mut facts = Facts::default();
    facts
        .set(held::UNIT_OPEN, unit_open)
        .set(held::PERSON_WAITED, people.is_empty() || asks().any(is_theirs))
        .set(held::PERSON_ASKS_YOU, !people.is_empty() && people.iter().all(asks_me))
        .set(held::ITEMS_OWED, owed.count() as i64)
        .set(held::ITEMS_ASSIGNED, listed().filter(|ask| !ask.is_unowned()).count() as i64)
        .set(held::PEOPLE_OUTSIDE, outside.count() as i64)
        .set(held::TARGET_JOINED, direct && members.contains(&Some(true)));
    facts
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::task::item::Resolution;
    use crate::workflow::step::{Delivery, Ended};

    const THREAD: &str = "slack:C1/1.000000";

    pub fn step() -> DraftPropose {
        DraftPropose {
            purpose: "nudge".into(),
            delivery: Delivery::Message,
            text: None,
            why: None,
            reaction: None,
            items: ItemChoice::All,
            per: Per::Unit,
            target: Target::Unit,
            to: Audience::All,
            effects: Vec::new(),
            repeat_after: None,
            repeat_after_sent: None,
            ended: Ended::Hold,
        }
    }

    /// 1 waits on a member and an outsider, 2 on a stranger and the user, 3 on somebody on GitHub; 4 is resolved;
    /// nobody has taken 5, which is old, or 6.
    fn items() -> Vec<Item> {
        let waits: [&[&str]; 6] =
            [&["slack:IN", "slack:OUT"], &["slack:WHO", ME], &["github:a"], &["slack:IN"], &[], &[]];
        let item = |(id, waits_on): (i64, &[&str])| {
            let ask = Ask {
                requester: "slack:OUT".into(),
                waits_on: waits_on.iter().map(|person| (*person).to_owned()).collect(),
                resolution: (id == 4).then_some(Resolution::Done),
                asked_at: Timestamp::from_second(if id == 5 { 0 } else { 80_000 }).unwrap(),
                ..Ask::default()
            };
            Item { id, unit: THREAD.into(), ask, overruled: false, changed_at: Timestamp::UNIX_EPOCH }
        };
        (1..).zip(waits).map(item).collect()
    }

    #[test]
    fn the_arguments_choose_the_people_and_the_items() {
        use {Audience::*, ItemChoice as Items};
        let (all, now) = (items(), Timestamp::from_second(90_000).unwrap());
        let is_member = &|_: &str, person: &str| (person != "slack:WHO").then_some(person == "slack:IN");
        let around = Surroundings { unit: THREAD, items: &all, zone: &TimeZone::UTC, now };
        for (items, per, target, to, expected) in [
            (Items::All, Per::Unit, Target::Unit, All, "IN OUT WHO [1, 2, 3, 4, 5, 6]"),
            (Items::Owed, Per::Unit, Target::Unit, All, "IN OUT WHO [1, 2]"),
            (Items::Owed, Per::Unit, Target::Unit, Members, "IN [1]"),
            (Items::Owed, Per::Person, Target::Unit, All, "IN [1]; OUT [1]; WHO [2]"),
            (Items::Owed, Per::Person, Target::Person, NonMembers, "OUT [1]"),
            (Items::Owed, Per::Unit, Target::Item, All, "IN OUT [1]; WHO [2]"),
            (Items::Resolved, Per::Unit, Target::Unit, All, " [4]"),
            (Items::Resolved, Per::Unit, Target::Unit, Members, ""),
            (Items::Unowned, Per::Unit, Target::Unit, All, " [5, 6]"),
            (Items::UnownedAged, Per::Unit, Target::Unit, All, " [5]"),
        ] {
            let made = outlines(&DraftPropose { items, per, target, to, ..step() }, &around, is_member);
            let shown = made.iter().map(|outline| {
                let ids: Vec<_> = outline.items.iter().map(|item| item.id).collect();
                format!("{} {ids:?}", outline.people.join(" ").replace("slack:", ""))
            });
            assert_eq!(shown.collect::<Vec<_>>().join("; "), expected, "{items} {per} {target} {to}");
        }
    }

    #[test]
    fn a_held_draft_s_facts_follow_its_items() {
        let facts = |people: &[&str], listed: &[i64], direct, member| {
            let people = people.iter().map(|person| (*person).to_owned()).collect();
            let origin = Origin { people, items: listed.to_vec(), ..Origin::default() };
            let facts = held_facts(&origin, direct, true, &items(), &[member]);
            let flags = [held::PERSON_WAITED, held::PERSON_ASKS_YOU, held::TARGET_JOINED];
            let counts = [held::ITEMS_OWED, held::ITEMS_ASSIGNED, held::PEOPLE_OUTSIDE];
            (flags.map(|fact| facts.read(fact)), counts.map(|fact| facts.read(fact)))
        };
        assert_eq!(facts(&["slack:OUT"], &[1, 4], false, Some(false)), ([true, true, false], [1, 2, 1]));
        assert_eq!(facts(&["slack:OUT"], &[1], true, Some(false)), ([true, true, false], [1, 1, 0]));
        assert_eq!(facts(&["slack:GONE"], &[4], true, Some(true)), ([false, false, true], [0, 1, 0]));
        assert_eq!(facts(&[], &[4, 5, 6], false, None), ([true, false, false], [2, 1, 0]));
    }
}
