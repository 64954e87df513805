//! Judges the values keys that `why` names, on a folder of charts, with the real Helm and no cluster.
//!
//! Each round sets random values and asks about every field of the release. A key is right for a field if rendering
//! the chart again, with only that key changed, changes the field. `scripts/trial-charts` has the settings.

mod chart;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::Value;

use self::chart::{Chart, Manifest, Placement};
use self::values::Key;
use crate::support::leaves::value_at;
use crate::support::workers::{on_two_threads, setting};
use crate::support::{items, project, text};

/// How many of some things got a key.
#[derive(Clone, Copy, Default)]
struct Share {
    named: usize,
    all: usize,
}

impl Share {
    fn count(&mut self, is_named: bool) {
        self.named += usize::from(is_named);
        self.all += 1;
    }
}

#[derive(Default)]
struct Score {
    /// The values that were set, and that some field shows.
    values: Share,
    /// Each pair of such a value and a field that shows it.
    places: Share,
    images: Share,
    /// Each pair of a field and a key that was named for it, whether the key was set or not.
    claims: usize,
    wrong: usize,
    /// The claims whose key Helm refuses to render with another value.
    unjudged: usize,
}

/// One field of one rendered object, and the keys that `why` names for it.
struct Answer {
    object: String,
    path: String,
    keys: Vec<Key>,
}

impl Answer {
    fn value_in<'m>(&self, manifest: &'m Manifest) -> Option<&'m Value> {
        value_at(manifest.objects.get(&self.object)?, &self.path)
    }
}

fn ask_about_every_field(chart: &Chart, given: &Value) -> (Value, Manifest, Vec<Answer>) {
    let (release, manifest) = chart.install(given);
    let document = chart.home.owners("why -i release.json . --show-secrets -o json").exits(0).json();

    let mut answers = Vec::new();
    for object in items(&document["objects"]) {
        let Some(name) = manifest.name_of(object) else { continue };
        for field in items(&object["fields"]) {
            // A variable's trail goes on to another object, which is asked about itself.
            let steps = items(&field["origin"]);
            let in_chart = steps.first().filter(|step| step["via"] == "helm");
            if in_chart.is_none() && steps.iter().any(|step| step["via"] == "object") {
                continue;
            }
            let keys = in_chart.and_then(|step| step["valuesKeys"].as_array()).into_iter().flatten();
            let keys = keys.map(|key| Key::parse(&text(&key["key"]))).collect();
            answers.push(Answer { object: name.clone(), path: text(&field["path"]), keys });
        }
    }

    // What differs from one rendering to the next, such as a generated password, can judge nothing.
    let again = chart.render(&given.to_string().replacen('{', "{ ", 1)).unwrap();
    answers
        .retain(|answer| answer.value_in(&manifest).is_some() && answer.value_in(&manifest) == answer.value_in(&again));
    (values::merged(&release["chart"]["values"], given), manifest, answers)
}

fn play_round(chart: &Chart, seed: u64, score: &mut Score) {
    let settings = chart.accepted(values::random_settings(&chart.defaults, &mut Rng::with_seed(seed)));
    let given = values::given(&settings);
    let (merged, before, answers) = ask_about_every_field(chart, &given);

    let set: BTreeSet<_> = settings.iter().flat_map(|(key, value)| key.leaves(value)).collect();
    let named = answers.iter().flat_map(|answer| &answer.keys);
    let rendered_with_other = |key| (key, chart.render(&values::with_other_value(&given, &merged, key).to_string()));
    let after: BTreeMap<_, _> =
        BTreeSet::from_iter(set.iter().chain(named)).into_iter().map(rendered_with_other).collect();
    let complain = |what: &str, key: &str, Answer { object, path, .. }: &Answer| {
        println!("{} {}, seed {seed}: {what} {key} for {object} {path}", chart.name, chart.placement);
    };

    for answer in &answers {
        for key in &answer.keys {
            score.claims += 1;
            match &after[key] {
                None => score.unjudged += 1,
                Some(after) if answer.value_in(after) != answer.value_in(&before) => {}
                Some(_) => {
                    score.wrong += 1;
                    complain("WRONG KEY", &key.to_string(), answer);
                }
            }
        }
        if answer.path.ends_with("].image") {
            score.images.count(!answer.keys.is_empty());
            if answer.keys.is_empty() {
                complain("no", "key", answer);
            }
        }
    }

    for key in &set {
        let Some(after) = &after[key] else { continue };
        let shows_it = |answer: &&Answer| shows(key.find(&given).unwrap(), answer, &before, after);
        let showing: Vec<_> = answers.iter().filter(shows_it).collect();
        let names_it = |answer: &&Answer| answer.keys.iter().any(|named| named.covers(key));

        showing.iter().for_each(|answer| score.places.count(names_it(answer)));
        if let Some(first) = showing.first() {
            let is_named = showing.iter().any(names_it);
            score.values.count(is_named);
            if !is_named {
                complain("missed", &format!("{key}={:.40}", key.find(&given).unwrap().to_string()), first);
            }
        }
    }
}

/// Whether a field changes with a key, and has the key's `value` in it. A checksum, or a list that only gains an item,
/// does not show the value.
fn shows(value: &Value, answer: &Answer, before: &Manifest, after: &Manifest) -> bool {
    let (Some(old), Some(new)) = (answer.value_in(before), answer.value_in(after)) else { return false };
    let shown = if answer.object.starts_with("Secret") { chart::decoded(old) } else { text(old) };
    old != new && text(value).split_whitespace().last().is_some_and(|word| shown.contains(word))
}

fn print_row(label: &str, scores: &[&Score]) {
    let sum = |count: &dyn Fn(&Score) -> usize| scores.iter().map(|score| count(score)).sum::<usize>();
    let share = |of: fn(&Score) -> Share| format!("{}/{}", sum(&|it| of(it).named), sum(&|it| of(it).all));
    let [values, places, images] = [share(|it| it.values), share(|it| it.places), share(|it| it.images)];
    let [claims, wrong, unjudged] = [sum(&|it| it.claims), sum(&|it| it.wrong), sum(&|it| it.unjudged)];
    println!("{label:<26}{values:>10}{places:>11}{images:>8}{claims:>8}{wrong:>7}{unjudged:>10}");
}

fn charts_in(folder: &Path) -> Vec<PathBuf> {
    let only: Option<String> = setting("OWNERS_TRIAL_CHARTS");
    let is_wanted =
        |path: &PathBuf| only.as_ref().is_none_or(|names| names.split(',').any(|name| path.ends_with(name)));
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut charts: Vec<_> = paths.filter(|path| path.join("Chart.yaml").exists()).filter(is_wanted).collect();
    charts.sort();
    charts
}

#[test]
#[ignore = "needs Helm: run scripts/test"]
fn helm_confirms_each_values_key_that_is_named() {
    let folder = setting("OWNERS_TRIAL_FOLDER").unwrap_or_else(|| project("tests/charts"));
    let first: u64 = setting("OWNERS_TRIAL_SEED").unwrap_or(0);
    let rounds: u64 = setting("OWNERS_TRIAL_ROUNDS").unwrap_or(2);

    let charts = charts_in(&folder);
    assert!(!charts.is_empty(), "{} has no chart", folder.display());
    let jobs: Vec<_> =
        Placement::ALL.iter().flat_map(|&placement| charts.iter().map(move |path| (placement, path))).collect();
    let mut scores = on_two_threads(&jobs, |&(placement, path)| {
        let (chart, mut score) = (Chart::new(path, placement), Score::default());
        (first..first + rounds).for_each(|seed| play_round(&chart, seed, &mut score));
        (placement, chart.name, score)
    });
    scores.sort_by_key(|(placement, name, _)| (*placement, name.clone()));

    let placed =
        |wanted| Vec::from_iter(scores.iter().filter(|(placement, ..)| *placement == wanted).map(|row| &row.2));
    println!("{:<26}    VALUES     PLACES  IMAGES  CLAIMS  WRONG  UNJUDGED", "CHART");
    for (placement, name, score) in &scores {
        print_row(&format!("{name} {placement}"), &[score]);
    }
    Placement::ALL.iter().for_each(|&placement| print_row(&format!("all {placement}"), &placed(placement)));

    assert!(scores.iter().all(|(.., score)| score.wrong == 0), "a wrong key was named");
    let alone = placed(Placement::Alone);
    assert!(alone.iter().all(|score| score.images.named == score.images.all), "an image has no key");
    let [named, all] =
        [|it: &&Score| it.values.named, |it: &&Score| it.values.all].map(|of| alone.iter().map(of).sum::<usize>());
    assert!(all > 0 && named * 100 >= all * 95, "fewer than 95% of the values that were set got their key");
}
