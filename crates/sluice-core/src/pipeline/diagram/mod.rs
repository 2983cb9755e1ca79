//! A pipeline as boxes and arrows, written as Mermaid or SVG. Every label is escaped, so it may be anyone's text.

pub mod fold;
mod layout;
mod svg;

use std::fmt::Write;

use super::definition::{Node, Pipeline, Work};

/// A picture of more would show nothing, and its layout would take long.
pub const MOST_DRAWN: usize = 5_000;

#[derive(Debug, Clone, Default)]
pub struct Diagram {
    pub title: String,
    pub cards: Vec<Card>,
    /// They form no cycle, loops apart.
    pub arrows: Vec<Arrow>,
}

#[derive(Debug, Clone, Default)]
pub struct Card {
    pub label: String,
    /// A second, smaller line.
    pub note: String,
    pub phase: Option<String>,
    pub is_command: bool,
    /// A node's status, such as `running`. It colours the card, and is its class in the SVG.
    pub state: Option<String>,
    pub link: Option<String>,
}

/// Between two places in `Diagram::cards`.
#[derive(Debug, Clone)]
pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub kind: ArrowKind,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ArrowKind {
    Dependency,
    /// With its predicate.
    Gate(String),
    Loop {
        max: u32,
    },
}

impl Diagram {
    /// The cards are in the order of the pipeline's nodes.
    pub fn of(pipeline: &Pipeline) -> Self {
        let mut arrows = Vec::new();
        for (to, node) in pipeline.nodes.iter().enumerate() {
            let gates = if let Work::ForEach(fan) = &node.work { &fan.gates } else { &node.gates };
            arrows.extend(node.upstream.iter().map(|from| {
                let gate = gates.iter().find(|gate| gate.node == *from);
                let kind = gate.map_or(ArrowKind::Dependency, |gate| ArrowKind::Gate(gate.when.text().to_owned()));
                Arrow { from: from.index(), to, kind }
            }));
            let back = node.repeat.as_ref();
            arrows.extend(back.map(|back| Arrow {
                from: to,
                to: back.to.index(),
                kind: ArrowKind::Loop { max: back.max },
            }));
        }
        let cards = pipeline.nodes.iter().map(|node| Card::of(node, pipeline)).collect();
        Self { title: pipeline.name.clone(), cards, arrows }
    }

    pub fn mermaid(&self) -> String {
        let mut text = String::from("flowchart LR");
        let mut cards: Vec<_> = self.cards.iter().enumerate().collect();
        cards.sort_by_key(|(_, card)| &card.phase);
        for (number, group) in cards.chunk_by(|(_, a), (_, b)| a.phase == b.phase).enumerate() {
            let phase = group[0].1.phase.as_deref();
            let indent = if phase.is_some() { "    " } else { "  " };
            text.extend(phase.map(|phase| format!("\n  subgraph phase{number}[\"{}\"]", for_mermaid(phase))));
            for (place, card) in group {
                let (open, close) = if card.is_command { ('[', ']') } else { ('(', ')') };
                let _ = write!(text, "\n{indent}n{place}{open}\"{}\"{close}", for_mermaid(&card.label));
            }
            text.extend(phase.map(|_| "\n  end"));
        }
        for Arrow { from, to, kind } in &self.arrows {
            let _ = match kind {
                ArrowKind::Dependency => write!(text, "\n  n{from} --> n{to}"),
                ArrowKind::Gate(when) => write!(text, "\n  n{from} -.->|\"{}\"| n{to}", for_mermaid(when)),
                ArrowKind::Loop { max } => write!(text, "\n  n{from} ==>|\"up to {max} passes\"| n{to}"),
            };
        }
        text
    }

    /// A whole SVG document, which can also stand inside HTML. `None` with more than [`MOST_DRAWN`] cards.
    pub fn svg(&self) -> Option<String> {
        (self.cards.len() <= MOST_DRAWN).then(|| svg::draw(self))
    }
}

impl Card {
    fn of(node: &Node, pipeline: &Pipeline) -> Self {
        let (work, rules, list) = match &node.work {
            Work::ForEach(fan) => (&fan.work, &fan.rules, Some(format!("each of {}", fan.field))),
            work => (work, &node.rules, None),
        };
        let model = if let Work::Agent(agent) = work { Some(format!("{} model", agent.model_label)) } else { None };
        let phase = rules.phase.map(|phase| pipeline.phases[phase].clone());
        let conditions = [rules.when.as_ref().map(|_| "conditional"), node.approval.as_ref().map(|_| "needs approval")];
        let notes = [phase.as_deref(), model.as_deref().or(Some("command")), list.as_deref()];
        let note = notes.into_iter().chain(conditions).flatten().collect::<Vec<_>>().join(" · ");
        Self { label: node.id.clone(), note, phase, is_command: model.is_none(), state: None, link: None }
    }
}

/// Mermaid reads `#34;` as the character with that number.
fn for_mermaid(text: &str) -> String {
    let written = |c: char| match c {
        _ if c.is_whitespace() || c.is_control() => " ".to_owned(),
        '"' | '#' | '&' | '<' | '>' | '|' | '`' | '*' | '%' | '\\' => format!("#{};", c as u32),
        _ => c.to_string(),
    };
    text.chars().map(written).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::diagnostic::Source;
    use crate::pipeline::{Options, load};

    fn diagram() -> Diagram {
        let toml = r#"node = [{ id = "end", phase = "a \"b\"", run = "true" },
            { id = "b", prompt = "x", gates = [{ node = "end", when = 'front.x < 3 || front.y == "</svg>"' }] },
            { id = "c", prompt = "x", depends_on = ["b", "end"], when = "meets", loop.to = "b" }]"#;
        let config = Config::default();
        Diagram::of(&load(&Source::new("f", toml), &Options { checking: true, ..Options::new("p", &config) }).unwrap())
    }

    #[test]
    fn mermaid_shows_phases_gates_and_loops_with_text_kept_as_text() {
        insta::assert_snapshot!(diagram().mermaid(), @r#"
        flowchart LR
          n1("b")
          n2("c")
          subgraph phase1["a #34;b#34;"]
            n0["end"]
          end
          n0 -.->|"front.x #60; 3 #124;#124; front.y == #34;#60;/svg#62;#34;"| n1
          n1 --> n2
          n0 --> n2
          n2 ==>|"up to 3 passes"| n1
        "#);
    }

    #[test]
    fn an_svg_card_carries_its_state_and_link_and_no_markup() {
        let mut diagram = diagram();
        diagram.cards[1].state = Some("running".into());
        diagram.cards[1].link = Some("/runs/1?node=b&x=\"".into());
        let svg = diagram.svg().unwrap();
        assert!(svg.contains(r#"<a href="/runs/1?node=b&amp;x=&quot;"><g class="card running">"#), "{svg}");
        assert_eq!(svg.matches("</svg>").count(), 1);
    }
}
