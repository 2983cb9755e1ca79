//! Reads one `[[step]]`. `keys` has already held it to the arguments that its step declares.

use std::str::FromStr;
use std::sync::Arc;

use jiff::SignedDuration;
use strum::VariantNames;
use toml::de::DeValue;

use super::files::Folder;
use super::scope::FactScope;
use super::{Surroundings, classifier, keys};
use crate::diagnostic::{Diagnostic, Source, quoted};
use crate::digest::Digest;
use crate::document::{Field, Table, Text};
use crate::duration;
use crate::gate::GateKind;
use crate::predicate::{Type, Value};
use crate::template::Template;
use crate::workflow::facts::{Fact, Group, Provider};
use crate::workflow::profile::Part;
use crate::workflow::reference::{Absent, Key, Kind, StepDeclaration};
use crate::workflow::shapes::{Reader, shape};
use crate::workflow::step::{
    Classify, ClassifyPrompt, Delivery, DraftPropose, Per, Spacing, Step, Target, TaskVerb, Translated, TurnStart,
};
use crate::workflow::tasks::{self, Actor, VerbArguments};

/// A step's table, with the defaults that its declaration gives.
pub struct Arguments<'a> {
    pub table: Table<'a>,
    pub step: &'static StepDeclaration,
    pub folder: &'a Folder<'a>,
}

impl<'a> Arguments<'a> {
    pub fn of(table: Table<'a>, folder: &'a Folder<'a>) -> Option<Self> {
        Some(Self { step: keys::step_of(&table)?, table, folder })
    }

    fn declared(&self, name: &str) -> Option<&'static Key> {
        self.step.arguments.iter().find(|key| key.name == name)
    }

    fn text(&self, name: &'static str) -> Option<&'a str> {
        match (self.table.get(name), self.declared(name)?.absent) {
            (Some(field), _) => field.str(),
            (None, Absent::Word(default)) => Some(default),
            (None, _) => None,
        }
    }

    fn choice<T: FromStr + VariantNames>(&self, name: &'static str) -> Option<T> {
        let word = self.text(name)?;
        match self.declared(name)?.kind {
            Kind::OneOf(words) if !words.contains(&word) => {
                self.reject(name, Diagnostic::new(format!("`{name}` cannot be `{word}`")).suggest(word, words))
            }
            _ => word.parse().ok(),
        }
    }

    /// Reports a problem at an argument, or at `use` if the argument is left out.
    fn reject<T>(&self, name: &'static str, problem: Diagnostic) -> Option<T> {
        self.table.get(name).or(self.table.get("use"))?.reject(problem)
    }

    fn keep<T>(&self, name: &'static str, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_or_else(|problem| self.reject(name, problem), Some)
    }

    /// The file that an argument names, which must exist.
    pub fn file(&self, name: &'static str, localized: bool) -> Option<Arc<Source>> {
        let file = self.text(name)?;
        let source = if localized { self.folder.read_localized(file) } else { self.folder.read(file) };
        self.keep(name, source.and_then(|source| source.ok_or_else(|| self.folder.missing(file))))
    }
}

pub struct StepReader<'a> {
    pub arguments: Arguments<'a>,
    pub provider: Provider,
    pub scope: FactScope<'a>,
    pub surroundings: &'a Surroundings<'a>,
}

impl StepReader<'_> {
    pub fn read(&self) -> Option<Step> {
        let (arguments, step) = (&self.arguments, self.arguments.step);
        if !step.providers.contains(&self.provider) {
            let (name, providers) = (step.name, quoted(step.providers));
            let problem = Diagnostic::new(format!("`{name}` works on {providers} units, not on `{}`", self.provider));
            return arguments.reject("use", problem);
        }
        let reason = || arguments.text("reason").unwrap_or_default().to_owned();
        Some(match step.name {
            "session.close" => Step::SessionClose,
            "session.mark_dormant" => Step::SessionMarkDormant,
            "session.close_orphan" => Step::SessionCloseOrphan,
            "workspace.remove" => Step::WorkspaceRemove,
            "workspace.unregister" => Step::WorkspaceUnregister,
            "turn.dismiss" => Step::TurnDismiss { reason: reason() },
            "answer.refuse" => Step::AnswerRefuse { reason: reason() },
            "turn.start" => Step::TurnStart(self.turn_start()?),
            "draft.propose" => Step::DraftPropose(self.draft_propose()?.into()),
            "classify" => Step::Classify(self.classify()?.into()),
            "notify.self" => Step::NotifySelf { text: self.template(arguments.file("text", true)?, Reader::User)? },
            "task.verb" => Step::TaskVerb(self.task_verb()?.into()),
            "task.set" => self.task_set()?,
            "items.resolve" => Step::ItemsResolve { resolution: arguments.choice("resolution")? },
            "gate.open" => self.gate_open()?,
            other => return arguments.reject("use", Diagnostic::new(format!("`{other}` is declared but not read"))),
        })
    }

    fn template(&self, source: Arc<Source>, reader: Reader) -> Option<Template> {
        let shape = shape(reader, self.scope.vocabulary, self.scope.providers);
        self.arguments.table.report().keep(Template::compile(&Text::whole(source), &shape))
    }

    fn turn_start(&self) -> Option<TurnStart> {
        let (arguments, profile) = (&self.arguments, self.surroundings.profile);
        let (stage, runner) = (arguments.choice("stage"), arguments.choice("runner"));
        let (open_question, name) = (arguments.choice("open_question"), arguments.text("intent")?);
        let refuse = |why: &str| Diagnostic::new(format!("the intent `{name}` {why}"));
        let startable = profile.intents.iter().filter(|intent| !intent.builds_brief).map(|intent| &intent.name);
        let intent = match profile.intent(name) {
            None if profile.problems_of(Part::Intent, name).is_some() => Err(refuse("does not load")),
            None => Err(refuse("does not exist").suggest(name, startable)),
            Some(intent) if intent.builds_brief => Err(refuse("builds the brief, and has no turns")),
            Some(intent) if !intent.providers.contains(&self.provider) => {
                Err(refuse(&format!("serves {}, not `{}`", quoted(&intent.providers), self.provider)))
            }
            Some(intent) => Ok(intent),
        };
        let intent = arguments.keep("intent", intent)?;
        let runner = runner.unwrap_or(intent.runners[0]);
        if !intent.runners.contains(&runner) {
            let problem = refuse(&format!("has no runner `{runner}`"));
            return arguments.reject("runner", problem.help(format!("choose from {}", quoted(&intent.runners))));
        }
        Some(TurnStart { intent: name.to_owned(), stage, runner, open_question: open_question? })
    }

    fn draft_propose(&self) -> Option<DraftPropose> {
        let arguments = &self.arguments;
        let (delivery, per, target) =
            (arguments.choice("delivery"), arguments.choice("per"), arguments.choice("target"));
        let (items, to, ended) = (arguments.choice("items"), arguments.choice("to"), arguments.choice("ended"));
        let reaction = arguments.text("reaction").map(|name| name.trim_matches(':')).filter(|name| !name.is_empty());
        if delivery.is_some_and(|delivery| (delivery == Delivery::Reaction) != reaction.is_some()) {
            let problem = Diagnostic::new("`delivery = \"reaction\"` and `reaction`, the emoji's name, go together");
            arguments.reject::<()>(if reaction.is_some() { "reaction" } else { "delivery" }, problem);
        }
        if (target, per) == (Some(Target::Person), Some(Per::Unit)) {
            arguments.reject::<()>("target", Diagnostic::new("`target = \"person\"` needs `per = \"person\"`"));
        }
        let has_text = !matches!(delivery, Some(Delivery::Reaction | Delivery::Delete) | None);
        let text = (has_text || arguments.table.get("text").is_some()).then(|| self.translated("text")).flatten();
        let why = arguments.text("why").and_then(|file| arguments.keep("why", arguments.folder.read_localized(file)));
        let why = why.flatten().and_then(|source| self.template(source, Reader::Draft));
        let effects = arguments.table.get("effects").and_then(|field| match field.raw() {
            DeValue::String(_) => field.choice().map(|effect| vec![effect]),
            _ => field.list(Field::choice),
        });
        let repeat_after = self.spacing("repeat_after");
        let repeat_after_sent = match arguments.text("repeat_after_sent") {
            Some("forever") => Some(Spacing::Forever),
            _ => self.spacing("repeat_after_sent").or(repeat_after).map(Spacing::After),
        };
        let purpose = match arguments.text("purpose")?.trim() {
            "" => arguments.reject("purpose", Diagnostic::new("`purpose` is empty"))?,
            purpose => purpose.to_owned(),
        };
        Some(DraftPropose {
            purpose,
            delivery: delivery?,
            text: text.filter(|_| has_text),
            why,
            reaction: reaction.map(str::to_owned),
            items: items?,
            per: per?,
            target: target?,
            to: to?,
            effects: effects.unwrap_or_default(),
            repeat_after,
            repeat_after_sent,
            ended: ended?,
        })
    }

    fn translated(&self, name: &'static str) -> Option<Translated> {
        let plain = self.template(self.arguments.file(name, false)?, Reader::Draft);
        let mirrors = self.arguments.keep(name, self.arguments.folder.mirrors(self.arguments.text(name)?))?;
        let by_tag = mirrors.into_iter().filter_map(|(tag, source)| Some((tag, self.template(source, Reader::Draft)?)));
        Some(Translated { by_tag: by_tag.collect(), plain: plain? })
    }

    /// A duration, or the value of a `config.*` fact that is one.
    fn spacing(&self, name: &'static str) -> Option<SignedDuration> {
        let (text, profile) = (self.arguments.text(name)?, self.surroundings.profile);
        if !text.starts_with("config.") {
            return self
                .arguments
                .keep(name, duration::parse(text).map_err(|error| Diagnostic::new(error.to_string())));
        }
        let durations = profile.vocabulary.iter().filter(|(_, f)| f.group == Group::Config && f.ty == Type::Duration);
        let found = durations.clone().find(|(_, fact)| fact.name == text);
        match found.map(|(fact, _)| profile.vocabulary.value(fact, &profile.settings)) {
            Some(Value::Duration(duration)) => Some(*duration),
            _ => {
                let problem = Diagnostic::new(format!("`{text}` is not a duration of the configuration"));
                self.arguments.reject(name, problem.suggest(text, durations.map(|(_, fact)| &fact.name)))
            }
        }
    }

    fn classify(&self) -> Option<Classify> {
        let (arguments, report) = (&self.arguments, self.arguments.table.report());
        let with = arguments.table.get("with").map(|field| self.task_ids(&field, &[Type::List]));
        let (prompt_file, schema_file) = (arguments.file("prompt", true), arguments.file("schema", false)?);
        let schema = report.keep(classifier::parse_schema(&schema_file))?;
        if let Some(why) = (!arguments.folder.bundled).then(|| (self.surroundings.schema_fault)(&schema)).flatten() {
            let problem = Diagnostic::new(format!("{} is not a JSON Schema: {why}", schema_file.path));
            return arguments.reject("schema", problem);
        }
        let fields = classifier::fields(&arguments.folder.name, self.provider, &schema).into_iter();
        let fields =
            fields.filter_map(|(field, fact)| Some((field, self.scope.vocabulary.find(&fact.name)?))).collect();
        let prompt_file = prompt_file?;
        let digest = Digest::of_fields([&prompt_file.text, &schema_file.text]);
        let prompt = match with {
            Some(tasks) => {
                ClassifyPrompt::With { template: self.template(prompt_file, Reader::Classifier)?, tasks: tasks? }
            }
            None => ClassifyPrompt::Plain(prompt_file.text.clone()),
        };
        Some(Classify { prompt, schema, digest, fields })
    }

    fn task_ids(&self, field: &Field, types: &[Type]) -> Option<Fact> {
        let fact = self.scope.fact(field)?;
        let (key, declaration) = (field.key(), &self.scope.vocabulary[fact]);
        if types.contains(&declaration.ty) {
            return Some(fact);
        }
        let wanted = types.iter().map(Type::to_string).collect::<Vec<_>>().join(" or ");
        field
            .reject(Diagnostic::new(format!("`{key}` needs a {wanted} fact with task ids, not `{}`", declaration.name)))
    }

    fn task_verb(&self) -> Option<TaskVerb> {
        let (arguments, table) = (&self.arguments, &self.arguments.table);
        let verb = arguments.keep("verb", self.surroundings.profile.tasks.verb(arguments.text("verb")?))?;
        if !verb.by.contains_key(&Actor::Workflow) {
            let problem = Diagnostic::new(format!("a workflow may not run the verb `{}`", verb.name));
            let help = format!("to allow it, set `by.workflow` under `[verbs.{}]` in tasks.toml", verb.name);
            arguments.reject::<()>("verb", problem.help(help));
        }
        let (mut given, mut all_read) = (VerbArguments::default(), true);
        for field in table.fields().filter(|field| field.key() != "verb" && arguments.declared(field.key()).is_some()) {
            let read = spelled(&field).map(|text| verb.read_argument(&mut given, field.key(), &text));
            all_read &= read.is_some_and(|read| read.map_or_else(|problem| field.reject(problem), Some).is_some());
        }
        all_read.then_some(())?;
        arguments.keep("verb", verb.check_complete(&given))?;
        let each = table.get("each").and_then(|field| arguments.keep("each", tasks::flag("each", &spelled(&field)?)));
        let each = each.unwrap_or(false);
        let task = match table.get("task") {
            Some(field) => Some(self.task_ids(&field, if each { &[Type::List] } else { &[Type::String, Type::List] })?),
            None if verb.arguments().contains(&"task") => {
                let problem =
                    Diagnostic::new(format!("the verb `{}` needs `task`, a fact that names the other", verb.name));
                return arguments.reject("verb", problem);
            }
            None => None,
        };
        Some(TaskVerb { verb: verb.name.clone(), arguments: given, task, each })
    }

    fn task_set(&self) -> Option<Step> {
        let arguments = &self.arguments;
        let prop = arguments.keep("prop", self.surroundings.profile.tasks.prop(arguments.text("prop")?))?;
        if !prop.writers.contains(&Actor::Workflow) {
            let problem = Diagnostic::new(format!("a workflow may not set `{}`", prop.name));
            let help = format!("to allow it, add `workflow` to `writers` under `[props.{}]` in tasks.toml", prop.name);
            arguments.reject::<()>("prop", problem.help(help));
        }
        let value = arguments.keep("value", prop.parse(&spelled(&arguments.table.get("value")?)?))?;
        Some(Step::TaskSet { prop: prop.name.clone(), value })
    }

    fn gate_open(&self) -> Option<Step> {
        let (name, gates) = (self.arguments.text("name")?, &self.surroundings.profile.gates);
        let problem = match gates.get(name) {
            Some(gate) if gate.kind == GateKind::Step => return Some(Step::GateOpen { name: name.to_owned() }),
            Some(gate) => format!("`{name}` is a {} gate, which only sluice opens", gate.kind),
            None => format!("gates.toml has no gate `{name}`"),
        };
        let own = gates.definitions.iter().filter(|gate| gate.kind == GateKind::Step).map(|gate| &gate.name);
        self.arguments.reject("name", Diagnostic::new(problem).suggest(name, own))
    }
}

/// An argument as the command line would spell it, whether the file has a string, a list or a bare TOML value.
pub fn spelled(field: &Field) -> Option<String> {
    match field.raw() {
        DeValue::Array(_) => field.list(Field::string).map(|parts| parts.join(",")),
        DeValue::Boolean(value) => Some(value.to_string()),
        DeValue::Integer(_) => field.integer(i64::MIN..=i64::MAX).map(|number| number.to_string()),
        DeValue::Datetime(time) => Some(time.to_string()),
        _ => field.string(),
    }
}
