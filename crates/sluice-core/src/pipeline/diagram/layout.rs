//! Places cards in columns, each to the right of all that it depends on, and leads arrows between the cards.

pub const CARD_HEIGHT: f64 = 46.0;
pub const MARGIN: f64 = 28.0;
const COLUMN_GAP: f64 = 56.0;
const ROW_GAP: f64 = 18.0;
/// Past this many waypoints, long arrows go straight and may pass behind cards.
const MOST_WAYPOINTS: usize = 50_000;

/// The middle of the left side of a card or a waypoint, and the width of its column.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spot {
    pub x: f64,
    pub y: f64,
    pub width: f64,
}

pub struct Layout {
    pub cards: Vec<Spot>,
    /// For each edge, its two cards and the waypoints between them.
    pub routes: Vec<Vec<Spot>>,
    pub width: f64,
    pub height: f64,
}

/// A card or a waypoint, with its neighbours in the columns before and after.
#[derive(Default)]
struct Item {
    column: usize,
    height: f64,
    neighbours: [Vec<usize>; 2],
    y: f64,
}

pub fn layout(widths: &[f64], edges: &[(usize, usize)]) -> Layout {
    let card = |column| Item { column, height: CARD_HEIGHT, ..Item::default() };
    let mut items: Vec<Item> = columns_of(widths.len(), edges).into_iter().map(card).collect();
    let routes: Vec<Vec<usize>> = edges.iter().map(|edge| route(&mut items, *edge)).collect();

    let mut columns = vec![Vec::new(); items.iter().map(|item| item.column + 1).max().unwrap_or(0)];
    items.iter().enumerate().for_each(|(index, item)| columns[item.column].push(index));
    for _ in 0..3 {
        columns.iter_mut().for_each(|column| arrange(column, &mut items, 0));
        columns.iter_mut().rev().for_each(|column| arrange(column, &mut items, 1));
    }
    columns.iter_mut().for_each(|column| arrange(column, &mut items, 0));

    let top = items.iter().map(|item| item.y - item.height / 2.0).fold(0.0, f64::min) - MARGIN;
    let bottom = items.iter().map(|item| item.y + item.height / 2.0).fold(0.0, f64::max) + MARGIN;
    let mut spots = vec![Spot::default(); items.len()];
    let mut x = MARGIN;
    for column in &columns {
        let width = column.iter().filter_map(|item| widths.get(*item)).copied().fold(0.0, f64::max);
        column.iter().for_each(|item| spots[*item] = Spot { x, y: items[*item].y - top, width });
        x += width + COLUMN_GAP;
    }
    let routes = routes.iter().map(|route| route.iter().map(|item| spots[*item]).collect()).collect();
    spots.truncate(widths.len());
    Layout { cards: spots, routes, width: (x - COLUMN_GAP).max(0.0) + MARGIN, height: bottom - top }
}

pub fn columns_of(count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let (mut after, mut waiting, mut columns) = (vec![Vec::new(); count], vec![0; count], vec![0; count]);
    for &(from, to) in edges {
        after[from].push(to);
        waiting[to] += 1;
    }
    let mut placed: Vec<usize> = (0..count).filter(|card| waiting[*card] == 0).collect();
    while let Some(from) = placed.pop() {
        for &to in &after[from] {
            columns[to] = columns[to].max(columns[from] + 1);
            waiting[to] -= 1;
            placed.extend((waiting[to] == 0).then_some(to));
        }
    }
    columns
}

/// Gives an edge a waypoint in each column that it crosses, which keeps a lane free for it.
fn route(items: &mut Vec<Item>, (from, to): (usize, usize)) -> Vec<usize> {
    let mut route = vec![from];
    if items.len() < MOST_WAYPOINTS {
        for column in items[from].column + 1..items[to].column {
            route.push(items.len());
            items.push(Item { column, ..Item::default() });
        }
    }
    route.push(to);
    for step in route.windows(2) {
        items[step[0]].neighbours[1].push(step[1]);
        items[step[1]].neighbours[0].push(step[0]);
    }
    route
}

/// Moves each item level with its neighbours on one side, as near as it can be without overlapping another.
fn arrange(column: &mut [usize], items: &mut [Item], side: usize) {
    for &index in column.iter() {
        let neighbours = &items[index].neighbours[side];
        if !neighbours.is_empty() {
            items[index].y = neighbours.iter().map(|other| items[*other].y).sum::<f64>() / neighbours.len() as f64;
        }
    }
    column.sort_by(|a, b| items[*a].y.total_cmp(&items[*b].y));
    // Items that would overlap are joined into a stack, which sits at the mean of where its items wish to be.
    let (mut offsets, mut stacks) = (Vec::new(), Vec::<(f64, usize)>::new());
    let mut filled = 0.0;
    for item in column.iter().map(|index| &items[*index]) {
        let offset = filled + item.height / 2.0;
        filled += item.height + ROW_GAP;
        offsets.push(offset);
        let (mut sum, mut count) = (item.y - offset, 1);
        while let Some(above) = stacks.pop_if(|above| above.0 / above.1 as f64 > sum / count as f64) {
            (sum, count) = (sum + above.0, count + above.1);
        }
        stacks.push((sum, count));
    }
    let bases = stacks.into_iter().flat_map(|(sum, count)| std::iter::repeat_n(sum / count as f64, count));
    for ((index, offset), base) in column.iter().zip(offsets).zip(bases) {
        items[*index].y = base + offset;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cards_never_overlap_and_arrows_run_rightwards_clear_of_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let count = random.usize(2..25);
            let edges: Vec<_> = (1..count).chain(1..count).map(|to| (random.usize(..to), to)).collect();
            let drawn = layout(&vec![100.0; count], &edges);
            let covering = |spot: &Spot, reach| {
                drawn.cards.iter().filter(|c| c.x == spot.x && (c.y - spot.y).abs() < reach).count()
            };
            assert!(
                drawn
                    .cards
                    .iter()
                    .all(|card| covering(card, CARD_HEIGHT) == 1 && card.y > 0.0 && card.y < drawn.height)
            );
            for route in &drawn.routes {
                assert!(route.windows(2).all(|step| step[0].x + step[0].width < step[1].x));
                assert!(route[1..route.len() - 1].iter().all(|waypoint| covering(waypoint, CARD_HEIGHT / 2.0) == 0));
            }
        }
    }
}
