//! What everybody else does during the day. None of them is real.

use jiff::{SignedDuration, Timestamp};

use crate::github::{Github, Kind, ME, Pr, State};
use crate::slack::{self, Slack};

pub const SHOP: &str = "acme/shop";
const BACKEND: &str = "demo-backend";
const FRONTEND: &str = "demo-frontend";

const CART: &str = "def total(items):\n    return sum(item.price * item.count for item in items)\n";
const COUPONS: &str = r#"from shop.cart import total


def redeem(items, coupon, store):
    if store.uses(coupon.code) >= coupon.limit:
        raise ValueError("This coupon is used up.")
    store.record_use(coupon.code)
    return total(items) - coupon.amount
"#;
const MENDED_COUPONS: &str = r#"from shop.cart import total


def redeem(items, coupon, store):
    if not store.take_use(coupon.code, coupon.limit):
        raise ValueError("This coupon is used up.")
    return max(0, total(items) - coupon.amount)
"#;
const RETRY: &str = r#"import time


def deliver(send, event, tries=5):
    for attempt in range(tries - 1):
        if send(event):
            return True
        time.sleep(2**attempt)
    return False
"#;

#[derive(Default)]
pub struct People {
    /// How many posts of each service have had their answer.
    github_seen: usize,
    slack_seen: usize,
}

fn open(github: &Github, author: &str, title: &str, body: &str, file: (&str, &str)) -> Pr {
    let pr = github.open(SHOP, author, title, &[file]);
    pr.set(|pull| pull.body = body.to_owned()).check("lint", "SUCCESS", "").check("tests", "SUCCESS", "");
    pr
}

fn ago(minutes: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_mins(minutes)
}

impl People {
    /// What is there before sluice first looks.
    pub fn last_week(github: &Github, slack: &Slack) -> Self {
        github.backdate(6 * 24 * 60);
        github.repo(SHOP, &[("README.md", "# shop\n\nA made-up shop.\n"), ("shop/cart.py", CART)]);
        let sizes = ("shop/images.py", "WIDTHS = [320, 640, 1280]\n");
        open(github, FRONTEND, "Serve product images in three sizes", "Phones load the full photo today.", sizes)
            .request(ME);
        github.backdate(20 * 60);
        let index = ("migrations/014.sql", "CREATE INDEX orders_by_customer ON orders (customer);\n");
        open(github, ME, "Index orders by customer", "The history page scans every order.", index)
            .review(BACKEND, "APPROVED", "");

        slack.channel("C0SHOP", "shop-team", &["U0BACKEND", "U0FRONTEND", "U0SUPPORT"]);
        let question = "<@U0BACKEND> Can you confirm the date of the database upgrade?";
        slack.write("C0SHOP", None, slack::ME, question, ago(6 * 24 * 60));
        Self::default()
    }

    pub fn this_morning(&self, github: &Github, slack: &Slack) {
        github.backdate(0);
        let why = "Marketing wants fixed-amount coupons with a limit on uses.";
        open(github, BACKEND, "Add coupons to checkout", why, ("shop/coupons.py", COUPONS)).request(ME);
        open(github, ME, "Retry failed webhooks", "Five tries, with backoff.", ("shop/webhooks.py", RETRY))
            .request(BACKEND)
            .check("tests", "FAILURE", "test_gives_up_after_five_tries: expected 5 calls, got 4");
        let limit = ("shop/search.py", "PAGE_SIZE = 500\n");
        open(github, ME, "Page the search results", "Large result sets time out.", limit).thread(
            FRONTEND,
            "shop/search.py",
            1,
            "Is 500 meant? The page shows 50 at a time.",
        );
        open(github, "demo-visitor", "Fix a typo in the README", "", ("README.md", "# Shop\n\nA made-up shop.\n"))
            .set(|pull| (pull.fork, pull.association) = (true, "FIRST_TIME_CONTRIBUTOR".into()))
            .request(ME);

        let question = format!("<@{}> Can you tell me whether refunds include shipping?", slack::ME);
        slack.write("C0SHOP", None, "U0SUPPORT", &question, Timestamp::now());
    }

    pub fn answer(&mut self, github: &Github, slack: &Slack) -> Vec<String> {
        let mut news = Vec::new();
        let (posts, pulls) = (github.posts(), github.hub().pulls.clone());
        for post in posts.iter().skip(std::mem::replace(&mut self.github_seen, posts.len())) {
            let Some(pull) = pulls.iter().find(|pull| pull.notes.iter().any(|note| note.id == post.id)) else {
                continue;
            };
            let (pr, slug, author) = (github.pull(&pull.slug()), pull.slug(), &pull.author);
            news.push(format!("GitHub: you wrote on {slug}: {}", post.text().lines().next().unwrap_or_default()));
            match &post.kind {
                Kind::Review { state, .. } if state == "CHANGES_REQUESTED" => {
                    pr.push("Take a use in one step, and stop at zero", &[("shop/coupons.py", MENDED_COUPONS)]);
                    pr.check("tests", "SUCCESS", "");
                    news.push(format!("GitHub: {author} pushed a fix to {slug}"));
                }
                Kind::Review { state, .. } if state == "APPROVED" => {
                    pr.turn(State::Merged);
                    news.push(format!("GitHub: {author} merged {slug}"));
                }
                _ => {}
            }
        }
        // A push leaves a head with no checks.
        for pr in pulls.iter().filter(|pull| pull.author == ME).map(|pull| github.pull(&pull.slug())) {
            if pr.get().checks.is_empty() {
                pr.check("lint", "SUCCESS", "").check("tests", "SUCCESS", "").review(BACKEND, "APPROVED", "");
                news.push(format!("GitHub: your push to {} passed its checks, and {BACKEND} approved it", pr.slug()));
            }
        }
        let posts = slack.posts();
        for post in posts.iter().skip(std::mem::replace(&mut self.slack_seen, posts.len())) {
            news.push(format!("Slack: you wrote: {}", post.text.lines().next().unwrap_or_default()));
            if let Some(thread) = post.thread.as_ref().filter(|_| post.text.contains("<@U0BACKEND>")) {
                slack.reply(&post.channel, thread, "U0BACKEND", "Sorry, I missed this. It is on the 14th.");
                news.push("Slack: your nudge got its answer".to_owned());
            }
        }
        news
    }
}
