//! The stories with which the library's tests judge the engine are true of a real server and the real tools.

use serde_json::{Value, json};

use self::tables::{Refused, Stage, Story, Writer};
use crate::support::api::{Api, target};
use crate::support::lab::Lab;
use crate::support::tools::{Pipeline, Tool};
use crate::support::workers::on_two_threads;
use crate::support::*;

struct RealServer<'a> {
    lab: &'a Lab,
    api: Api,
    name: String,
    /// The last request, which names the object.
    object: Value,
}

impl Stage for RealServer<'_> {
    fn write(&mut self, writer: Writer, content: &Value) -> Result<(), Refused> {
        self.object = content.clone();
        self.object["metadata"]["name"] = self.name.clone().into();
        let (api, object) = (&self.api, &self.object);

        let reply = match writer {
            Writer::Apply(manager) => {
                let url = format!("{}?fieldManager={manager}", api.url(object));
                api.send("PATCH", &url, "application/apply-patch+yaml", object)
            }
            Writer::Force(manager) => api.force_apply(manager, object),
            Writer::Patch(manager) => api.strategic_patch(manager, object, object),
            Writer::Scale(manager) => api.scale(manager, object, object["spec"]["replicas"].as_u64().unwrap()),
            Writer::Tool(name) => {
                let tool = Tool::ALL.into_iter().find(|tool| tool.to_string() == name).unwrap();
                let deployed = Pipeline::new(self.lab, tool, &self.name).try_deploy(std::slice::from_ref(object));
                deployed.map(|()| Value::Null).map_err(|complaint| json!({"message": complaint}))
            }
        };
        reply.map(drop).map_err(|status| refusal(&text(&status["message"])))
    }

    fn field(&self, path: &str) -> Option<(Value, Vec<String>)> {
        let field = self.fields().into_iter().find(|field| field["path"] == path)?;
        Some((field["value"].clone(), column(&field["owners"], "manager")))
    }
}

impl RealServer<'_> {
    fn fields(&self) -> Vec<Value> {
        let saved = self.api.get(&self.object).unwrap_or_else(|| panic!("no {}", target(&self.object)));
        let shown = self.lab.piping(saved.to_string(), "-o json --show-secrets").exits(0).object();
        items(&shown["fields"]).iter().filter(|field| field["absent"] != true).cloned().collect()
    }

    /// Deploys again, to see whether the story's plan and next applies are what happens.
    fn redeploy(&mut self, story: &Story) -> Vec<String> {
        let before = self.fields();
        let written = self.write(Writer::Tool(story.tool()), &story.last_deployed());
        let after = self.fields();

        let outcome = match written {
            Ok(()) => "applies",
            Err(Refused::Conflicts(_)) => "conflicts",
            Err(Refused::Invalid) => "invalid",
        };
        let mut faults = Vec::from_iter(story.plan.iter().filter_map(|plan| story.fault("the plan", outcome, plan)));

        for (path, change) in story.drift.iter().flatten() {
            let whole = story.spot.whole_path(path);
            let effect = match outcome {
                "applies" if values_under(&before, &whole) == values_under(&after, &whole) => "leaves",
                "applies" => "reverts",
                "invalid" => "fails",
                conflicts => conflicts,
            };
            faults.extend(story.fault(path, effect, change.rsplit(' ').next().unwrap()));
        }
        faults
    }
}

fn values_under<'a>(fields: &'a [Value], path: &str) -> Vec<&'a Value> {
    fields.iter().filter(|field| text(&field["path"]).starts_with(path)).map(|field| &field["value"]).collect()
}

fn refusal(message: &str) -> Refused {
    if !message.contains("Apply failed with") {
        return Refused::Invalid;
    }
    let paths = message.split_whitespace().filter(|word| word.starts_with('.'));
    Refused::Conflicts(paths.map(|path| path.replace('\\', "").trim_end_matches('"').into()).collect())
}

#[test]
#[ignore = "live: run scripts/test"]
fn every_story_is_true_of_a_real_server() {
    let lab = Lab::new("stories");
    let tables = [tables::SERVER_SIDE, tables::CLIENT_SIDE, tables::TOOLS, tables::DRIFT];
    let stories: Vec<_> = tables.into_iter().flat_map(tables::read).enumerate().collect();

    let faults = on_two_threads(&stories, |(number, story)| {
        let name = format!("story-{number}");
        let mut server = RealServer { lab: &lab, api: Api::of(&lab), name, object: Value::Null };

        let mut faults = story.play(&mut server);
        if story.drift.is_some() || story.plan.is_some() {
            faults.extend(server.redeploy(story));
        }
        faults
    });
    assert!(faults.concat().is_empty(), "\n{}", faults.concat().join("\n"));
}

#[path = "../../stories/mod.rs"]
#[expect(dead_code, reason = "findings and deployers are our own ideas, on which a server has no view")]
mod tables;
