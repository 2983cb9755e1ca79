//! Folds a graph of any size into a picture's worth of groups, and finds the chain of nodes that set its length.

use std::collections::{BTreeSet, HashMap};

use super::layout::columns_of;

/// More cards than this, and nobody finds the one they look for.
const MOST_CARDS: usize = 60;
/// So few siblings are better seen side by side.
const FEW: usize = 4;

pub struct Folded {
    /// Places of nodes, in order. A node that is not folded is alone in its group.
    pub groups: Vec<Vec<usize>>,
    /// Between groups. They form no cycle.
    pub edges: BTreeSet<(usize, usize)>,
    /// How many groups the longest chain has.
    pub depth: usize,
}

/// `families` gives siblings one number. Folds the least that fits: large families, every family, then whole stages.
pub fn fold(families: &[u32], edges: &[(usize, usize)]) -> Folded {
    // Only nodes of one depth share a group, or of neighbouring depths in the last resort, so no cycle can arise.
    let depths = columns_of(families.len(), edges);
    let siblings = group(families.len(), |node| (families[node], depths[node]));
    let unfolded = |group: &Vec<usize>| {
        group.chunks(if group.len() <= FEW { 1 } else { group.len() }).map(<[_]>::to_vec).collect::<Vec<_>>()
    };
    let band = depths.iter().max().map_or(1, |deepest| (deepest + 1).div_ceil(MOST_CARDS / 2));
    let fitting =
        [siblings.iter().flat_map(unfolded).collect(), siblings].into_iter().find(|groups| groups.len() <= MOST_CARDS);
    let groups = fitting.unwrap_or_else(|| group(families.len(), |node| depths[node] / band));

    let mut group_of = vec![0; families.len()];
    groups.iter().enumerate().for_each(|(place, group)| group.iter().for_each(|node| group_of[*node] = place));
    let edges: BTreeSet<_> =
        edges.iter().map(|(from, to)| (group_of[*from], group_of[*to])).filter(|(from, to)| from != to).collect();
    let depth =
        columns_of(groups.len(), &Vec::from_iter(edges.iter().copied())).into_iter().max().map_or(0, |last| last + 1);
    Folded { groups, edges, depth }
}

fn group<K: std::hash::Hash + Eq>(count: usize, key: impl Fn(usize) -> K) -> Vec<Vec<usize>> {
    let (mut places, mut groups) = (HashMap::new(), Vec::new());
    for node in 0..count {
        let place = *places.entry(key(node)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(node);
    }
    groups
}

/// What ids share, with `*` for the rest: `visual-*`.
pub fn pattern<'a>(ids: impl Iterator<Item = &'a str>) -> String {
    let shared = ids.reduce(|shared, id| {
        let same = shared.bytes().zip(id.bytes()).take_while(|(a, b)| a == b).count();
        &shared[..shared.floor_char_boundary(same)]
    });
    let shared = shared.unwrap_or_default();
    format!("{}*", shared.rfind(['-', '_', '.']).map_or(shared, |last| &shared[..=last]))
}

/// The node that ended last, the one of its upstream nodes that ended last, and so on back.
pub fn critical_path<T: Ord + Copy, U: Iterator<Item = usize>>(
    ends: &[Option<T>],
    upstream: impl Fn(usize) -> U,
) -> Vec<usize> {
    let last = |nodes: &mut dyn Iterator<Item = usize>| {
        nodes.filter_map(|node| Some((ends[node]?, node))).max().map(|(_, node)| node)
    };
    std::iter::successors(last(&mut (0..ends.len())), |node| last(&mut upstream(*node))).take(ends.len()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_siblings_stay_apart_and_many_become_one_card() {
        let families: Vec<u32> = [0, 1, 1].into_iter().chain([2; 10_000]).collect();
        let folded = fold(&families, &Vec::from_iter((1..families.len()).map(|node| (0, node))));
        assert_eq!(Vec::from_iter(folded.groups.iter().map(Vec::len)), [1, 1, 1, 10_000]);
        assert_eq!((folded.edges, folded.depth), ([(0, 1), (0, 2), (0, 3)].into(), 2));
    }

    #[test]
    fn any_graph_folds_to_a_few_cards_with_every_node_once_and_no_cycle() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..200 {
            let (count, kinds, reach) = (random.usize(1..400), random.u32(1..200), random.usize(1..50));
            let families: Vec<_> = (0..count).map(|_| random.u32(..kinds)).collect();
            let edges: Vec<_> = (1..count).map(|to| (random.usize(to.saturating_sub(reach)..to), to)).collect();
            let folded = fold(&families, &edges);
            assert!(folded.groups.len() <= MOST_CARDS);
            let mut all = folded.groups.concat();
            all.sort_unstable();
            assert_eq!(all, Vec::from_iter(0..count));
            let columns = columns_of(folded.groups.len(), &Vec::from_iter(folded.edges.iter().copied()));
            assert!(folded.edges.iter().all(|(from, to)| columns[*from] < columns[*to]));
        }
    }

    #[test]
    fn a_pattern_ends_at_a_whole_word() {
        assert_eq!(pattern(["file-é1", "file-è2"].into_iter()), "file-*");
        assert_eq!(pattern(["test-api", "test-app"].into_iter()), "test-*");
        assert_eq!(pattern(["a", "b"].into_iter()), "*");
    }

    #[test]
    fn the_critical_path_follows_whatever_was_waited_for() {
        let upstream = [vec![], vec![0], vec![0], vec![1, 2], vec![3]];
        let path = critical_path(&[Some(1), Some(5), Some(2), Some(6), None], |node| upstream[node].iter().copied());
        assert_eq!(path, [3, 1, 0]);
    }
}
