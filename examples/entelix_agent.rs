//! A real entelix agent that indexes and searches this repository. Its model is scripted, so it
//! needs no key.
//!
//! ```sh
//! cargo run --example entelix_agent --features entelix
//! ```

mod common;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fs, io};

use async_trait::async_trait;
use entelix_agents::{ReActAgentBuilder, ReActState};
use entelix_core::ToolProgressStatus::{Completed, Failed, Running, Started};
use entelix_core::ir::{ContentPart, Message, Role};
use entelix_core::tools::{Tool, ToolMetadata};
use entelix_core::{AgentContext, Error, ExecutionContext, Result, ToolRegistry};
use entelix_runnable::RunnableLambda;
use phasetrace::entelix::add_usage;
use phasetrace::event::Usage;
use serde_json::{Value, json};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[tokio::main]
async fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let demo = common::Demo::start("entelix-agent")?;
    let sink = &demo.sink;

    let index = Arc::default();
    let mut tools = ToolRegistry::new();
    for (name, job) in [("index", Job::Index), ("search", Job::Search), ("read", Job::Read)] {
        let metadata = ToolMetadata::function(name, name, json!({"type": "object"}));
        tools = tools.register(Arc::new(RepoTool { metadata, job, index: Arc::clone(&index) }))?;
    }

    let model = sink.traced_model("scripted", RunnableLambda::new(model));
    let agent = ReActAgentBuilder::new(model, tools.layer(sink.tool_layer()))
        .with_name("librarian")
        .add_sink(Arc::new(sink.clone()))
        .build()?;
    let question = ReActState::from_user("Where are deadlines handled?");
    let run = sink.watch(agent.execute(question, &ExecutionContext::new())).await?;

    println!("{}\n", run.state.last_assistant_text().unwrap_or_default());
    demo.finish()
}

/// Asks for one tool a turn, the last of them in vain, and then answers.
async fn model(messages: Vec<Message>, ctx: ExecutionContext) -> Result<Message> {
    // As a real model would, it takes a while and says what it used.
    tokio::time::sleep(Duration::from_millis(40)).await;
    add_usage(&ctx, Usage::new(120 * messages.len() as u64, 24));
    let turn = messages.iter().filter(|message| message.role == Role::Assistant).count();
    let (name, input) = match turn {
        0 => ("index", json!({"folder": "src"})),
        1 => ("search", json!({"word": "Deadlines?"})),
        2 => ("read", json!({"path": "docs/deadlines.md"})),
        _ => return Ok(Message::assistant("Deadlines are handled in the timeline.")),
    };
    let (id, name) = (format!("call_{turn}"), name.to_owned());
    let call = ContentPart::ToolUse { id, name, input, provider_echoes: Vec::new() };
    Ok(Message::new(Role::Assistant, vec![call]))
}

/// For each word, how often it stands in each file.
type Index = HashMap<String, HashMap<PathBuf, usize>>;

enum Job {
    Index,
    Search,
    Read,
}

struct RepoTool {
    metadata: ToolMetadata,
    job: Job,
    index: Arc<OnceLock<Index>>,
}

#[async_trait]
impl Tool for RepoTool {
    fn metadata(&self) -> &ToolMetadata {
        &self.metadata
    }

    async fn execute(&self, input: Value, ctx: &AgentContext<()>) -> Result<Value> {
        let argument = |name: &str| input[name].as_str().unwrap_or_default();
        match self.job {
            Job::Index => self.index(argument("folder"), ctx).await,
            Job::Search => self.search(argument("word"), ctx).await,
            Job::Read => read(argument("path"), ctx).await,
        }
    }
}

impl RepoTool {
    async fn index(&self, folder: &str, ctx: &AgentContext<()>) -> Result<Value> {
        ctx.record_phase("walk", Started).await;
        let paths = walk(&Path::new(ROOT).join(folder)).map_err(unreadable)?;
        ctx.record_phase_with("walk", Completed, json!({"files": paths.len()})).await;

        ctx.record_phase("load", Started).await;
        let mut texts = Vec::new();
        for path in &paths {
            texts.push(tokio::fs::read_to_string(path).await.map_err(unreadable)?);
        }
        let bytes: usize = texts.iter().map(String::len).sum();
        ctx.record_phase_with("load", Completed, json!({"bytes": bytes})).await;

        ctx.record_phase("tokenize", Started).await;
        let mut index = Index::new();
        for (done, (path, text)) in (1..).zip(paths.iter().zip(&texts)) {
            for word in
                text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| word.len() > 2)
            {
                *index.entry(word.to_owned()).or_default().entry(path.clone()).or_default() += 1;
            }
            if done % 25 == 0 {
                ctx.record_phase_with("tokenize", Running, json!({"files_done": done})).await;
            }
        }
        let words = self.index.get_or_init(|| index).len();
        ctx.record_phase_with("tokenize", Completed, json!({"words": words})).await;
        Ok(json!({"words": words}))
    }

    /// Matches the word as it is written and, if that finds nothing, again by its letters alone.
    async fn search(&self, word: &str, ctx: &AgentContext<()>) -> Result<Value> {
        let index = self.index.get().ok_or(Error::invalid_request("index first"))?;
        let mut hits = HashMap::<&Path, usize>::new();
        for loosely in [false, true] {
            ctx.record_phase_with("match", Started, json!({"loosely": loosely})).await;
            let fold = |text: &str| match loosely {
                true => text.trim_matches(|letter: char| !letter.is_alphanumeric()).to_lowercase(),
                false => text.to_owned(),
            };
            for (path, count) in index
                .iter()
                .filter(|(known, _)| fold(known) == fold(word))
                .flat_map(|(_, files)| files)
            {
                *hits.entry(path).or_default() += count;
            }
            if !hits.is_empty() {
                ctx.record_phase_with("match", Completed, json!({"files": hits.len()})).await;
                break;
            }
            ctx.record_phase_with("match", Failed, json!({"error_kind": "no_match"})).await;
        }

        ctx.record_phase("rank", Started).await;
        let mut densities = Vec::new();
        for (path, count) in hits {
            let lines = tokio::fs::read_to_string(path).await.map_err(unreadable)?.lines().count();
            densities.push((count * 1000 / lines, path.strip_prefix(ROOT).unwrap_or(path)));
        }
        let best = densities.into_iter().max().map(|(_, path)| path);
        ctx.record_phase_with("rank", Completed, json!({"best": best})).await;
        Ok(json!({"best": best}))
    }
}

async fn read(path: &str, ctx: &AgentContext<()>) -> Result<Value> {
    ctx.record_phase_with("open", Started, json!({"path": path})).await;
    // An error ends the open phase with the call.
    let text = tokio::fs::read_to_string(Path::new(ROOT).join(path)).await.map_err(unreadable)?;
    ctx.record_phase("open", Completed).await;
    Ok(json!({"text": text}))
}

fn walk(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            paths.extend(walk(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            paths.push(path);
        }
    }
    Ok(paths)
}

fn unreadable(error: io::Error) -> Error {
    let status = if error.kind() == io::ErrorKind::NotFound { 404 } else { 500 };
    Error::provider_http(status, error.kind().to_string())
}
