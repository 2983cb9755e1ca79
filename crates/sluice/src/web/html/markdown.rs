//! Markdown from an agent or a stranger, as HTML that can run nothing, load nothing and hide nothing.

use std::sync::LazyLock;

use ammonia::{Builder, UrlRelative};
use maud::{Markup, PreEscaped};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

static CLEANER: LazyLock<Builder> = LazyLock::new(|| {
    let mut cleaner = Builder::default();
    cleaner.rm_tags(["img"]).url_schemes(["http", "https", "mailto"].into()).url_relative(UrlRelative::Deny);
    cleaner.set_tag_attribute_value("a", "target", "_blank");
    cleaner
});

pub fn render(text: &str) -> Markup {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    // HTML is shown as it was written, not dropped: a person who approves a text must see all of it.
    let events = Parser::new_ext(text, options).map(|event| match event {
        Event::Html(html) | Event::InlineHtml(html) => Event::Text(html),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        Event::Start(Tag::Image { link_type, dest_url, title, id }) => {
            Event::Start(Tag::Link { link_type, dest_url, title, id })
        }
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        Event::TaskListMarker(done) => Event::Text(if done { "☑ " } else { "☐ " }.into()),
        event => event,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    PreEscaped(CLEANER.clean(&html).to_string())
}

#[cfg(test)]
mod tests {
    use super::render;

    #[test]
    fn markup_stays_text_and_nothing_is_loaded() {
        for (text, expected) in [
            ("a <b onclick=x>b</b>", "<p>a &lt;b onclick=x&gt;b&lt;/b&gt;</p>"),
            ("<!-- hidden -->", "<pre><code>&lt;!-- hidden --&gt;</code></pre>"),
            ("[a](javascript:alert(1))", r#"<p><a target="_blank" rel="noopener noreferrer">a</a></p>"#),
            ("[a](/runs/1)", r#"<p><a target="_blank" rel="noopener noreferrer">a</a></p>"#),
            (
                "![a](https://example.com/a.png)",
                r#"<p><a href="https://example.com/a.png" target="_blank" rel="noopener noreferrer">a</a></p>"#,
            ),
        ] {
            assert_eq!(render(text).0.trim(), expected);
        }
    }
}
