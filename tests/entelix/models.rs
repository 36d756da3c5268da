//! Model calls, from a real `ChatModel` and from a host's own `Runnable`.

use std::sync::Arc;

use entelix_agents::ReActAgentBuilder;
use entelix_core::chat::ChatModel;
use entelix_core::codecs::{AnthropicMessagesCodec, OpenAiChatCodec};
use entelix_core::ir::Message;
use entelix_core::transports::DirectTransport;
use entelix_core::{ExecutionContext, TenantId};
use entelix_runnable::{Runnable, RunnableLambda, StreamMode};
use futures::StreamExt;
use insta::assert_snapshot;
use phasetrace::Sink;
use phasetrace::entelix::add_usage;
use phasetrace::event::Usage;
use serde_json::{Value, json};

use crate::agent::{question, registry, tool};
use crate::model_server::{PAUSE, Reply, serving};
use crate::support::{Seen, Traced};

type Claude = ChatModel<AnthropicMessagesCodec, DirectTransport>;

fn claude<const N: usize>(sink: &Sink, replies: [Reply; N]) -> Claude {
    ChatModel::new(AnthropicMessagesCodec, serving(replies), "claude-x")
        .with_max_tokens(100)
        .layer(sink.model_layer(&AnthropicMessagesCodec))
}

fn usage() -> Value {
    json!({
        "input_tokens": 10, "output_tokens": 4,
        "cache_read_input_tokens": 80, "cache_creation_input_tokens": 5,
    })
}

fn message(part: Value, stop_reason: &str) -> Reply {
    let body = json!({
        "id": "m", "model": "claude-x-0101", "content": [part], "stop_reason": stop_reason, "usage": usage(),
    });
    Reply::json(200, body)
}

fn answer() -> Reply {
    message(json!({"type": "text", "text": "private reply"}), "end_turn")
}

fn streamed() -> [Value; 6] {
    [
        json!({"type": "message_start", "message": {"id": "m", "model": "claude-x-0101", "usage": usage()}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "hi"}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}}),
        json!({"type": "message_stop"}),
    ]
}

fn prompt() -> Vec<Message> {
    vec![Message::user("private prompt")]
}

fn tokens(span: &Seen) -> Value {
    let kinds = ["input", "output", "cache_read.input", "cache_write.input", "reasoning.output"];
    json!(kinds.map(|kind| span.get(&format!("gen_ai.usage.{kind}_tokens"))))
}

#[tokio::test]
async fn a_run_has_its_model_calls_its_tenant_and_its_thread() {
    let traced = Traced::new();
    let asks =
        message(json!({"type": "tool_use", "id": "c", "name": "t", "input": {}}), "tool_use");
    let model = claude(&traced.sink, [asks, answer(), answer()]);
    let helper = Arc::new(model.clone());
    let summarize = tool("t", move |_, ctx| {
        let helper = Arc::clone(&helper);
        async move { helper.invoke(prompt(), &ctx).await.map(|_| Value::Null) }
    });
    let agent =
        ReActAgentBuilder::new(model, registry([summarize]).layer(traced.sink.tool_layer()));
    let agent = agent.with_name("main").add_sink(Arc::new(traced.sink.clone())).build().unwrap();
    let ctx = ExecutionContext::new().with_tenant_id(TenantId::new("acme")).with_thread_id("th-1");
    agent.execute(question(), &ctx).await.unwrap();

    let trace = traced.finish();
    assert_snapshot!(trace.tree(), @r"
    invoke_agent main completed
      chat claude-x completed
      execute_tool t [c] completed
        chat claude-x completed
      chat claude-x completed
    ");
    let run = trace.one("invoke_agent main");
    assert_eq!(run.metadata(), json!({"tenant_id": "acme"}));
    assert_eq!(run.get("gen_ai.conversation.id"), "th-1");
    for call in trace.all("chat claude-x") {
        let names = ["provider.name", "response.model", "conversation.id", "agent.name"];
        let names = names.map(|key| call.get(&format!("gen_ai.{key}")));
        assert_eq!(names, ["anthropic", "claude-x-0101", "th-1", "main"]);
        assert_eq!(tokens(call), json!([95, 4, 80, 5, null]));
        assert!(call.duration() >= PAUSE);
    }
    assert!(!format!("{trace:?}").contains("private"));
}

#[tokio::test]
async fn cached_tokens_that_the_provider_has_counted_are_not_added_again() {
    let traced = Traced::new();
    let choices =
        json!([{"message": {"role": "assistant", "content": "hi"}, "finish_reason": "stop"}]);
    let usage = json!({
        "prompt_tokens": 90, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 80},
        "completion_tokens_details": {"reasoning_tokens": 2},
    });
    let replies = [json!({"choices": choices, "usage": usage}), json!({"choices": choices})];
    let model =
        ChatModel::new(OpenAiChatCodec, serving(replies.map(|it| Reply::json(200, it))), "m")
            .layer(traced.sink.model_layer(&OpenAiChatCodec).with_provider("groq"));
    for _ in 0..2 {
        model.invoke(prompt(), &ExecutionContext::new()).await.unwrap();
    }

    let trace = traced.finish();
    let calls = trace.all("chat m");
    assert_eq!(calls[0].get("gen_ai.provider.name"), "groq");
    assert_eq!(tokens(calls[0]), json!([90, 7, 80, null, 2]));
    assert_eq!(tokens(calls[1]), json!([null, null, null, null, null]));
}

#[tokio::test]
async fn a_stream_ends_with_its_last_chunk_and_times_its_first() {
    let traced = Traced::new();
    let model = claude(&traced.sink, [Reply::events(&streamed())]);
    let mut chunks =
        model.stream(prompt(), StreamMode::Messages, &ExecutionContext::new()).await.unwrap();
    while chunks.next().await.is_some() {}

    let trace = traced.ended();
    let call = trace.one("chat claude-x");
    assert_eq!(call.get("phasetrace.outcome"), "completed");
    assert_eq!(tokens(call), json!([95, 9, 80, 5, null]));
    let first_chunk = call.get("gen_ai.response.time_to_first_chunk").as_f64().unwrap();
    assert!((PAUSE.as_secs_f64()..call.duration().as_secs_f64()).contains(&first_chunk));
}

#[tokio::test]
async fn a_request_that_does_not_get_its_reply_says_why() {
    let traced = Traced::new();
    let begun = |hangs| Reply { hangs, ..Reply::events(&streamed()[..3]) };
    let silent = || Reply { hangs: true, ..Reply::events(&[]) };
    let limited = Reply::json(429, json!({"error": {"message": "slow down"}}));
    let model = claude(&traced.sink, [limited, begun(false), begun(true), silent(), silent()]);
    let ctx = ExecutionContext::new();

    model.invoke(prompt(), &ctx).await.unwrap_err();
    model.stream_deltas(prompt(), &ctx).await.unwrap().stream.count().await;
    model.stream_deltas(prompt(), &ctx).await.unwrap().stream.take(2).count().await;
    tokio::time::timeout(5 * PAUSE, model.invoke(prompt(), &ctx)).await.unwrap_err();
    let cancel = async {
        tokio::time::sleep(5 * PAUSE).await;
        ctx.cancellation().cancel();
    };
    tokio::join!(model.invoke(prompt(), &ctx), cancel).0.unwrap_err();

    let trace = traced.ended();
    assert_snapshot!(trace.tree(), @r"
    chat claude-x failed (rate_limited)
    chat claude-x failed (transport_failure)
    chat claude-x cancelled
    chat claude-x cancelled
    chat claude-x cancelled
    ");
    assert_eq!(trace.all("chat claude-x")[0].metadata(), json!({"provider_status": 429}));
}

#[tokio::test]
async fn a_traced_runnable_is_one_model_call_with_the_tokens_of_all_inside_it() {
    let traced = Traced::new();
    let inner = Arc::new(claude(&traced.sink, [Reply::json(500, json!({})), answer()]));
    let own = RunnableLambda::new(move |messages: Vec<Message>, ctx: ExecutionContext| {
        let inner = Arc::clone(&inner);
        async move {
            add_usage(&ctx, Usage::new(1_000, 100));
            inner.invoke(messages.clone(), &ctx).await.unwrap_err();
            inner.invoke(messages, &ctx).await
        }
    });
    let model = traced.sink.traced_model("router", own).with_provider("acme");
    model.invoke(prompt(), &ExecutionContext::new()).await.unwrap();

    let trace = traced.finish();
    assert_snapshot!(trace.tree(), @"chat router completed");
    assert_eq!(tokens(trace.one("chat router")), json!([1_095, 104, 80, 5, null]));
}

#[tokio::test]
async fn a_traced_runnable_s_stream_ends_with_its_value_or_its_drop() {
    let traced = Traced::new();
    let replies = [Reply::events(&streamed()), Reply::events(&streamed())];
    let bare =
        ChatModel::new(AnthropicMessagesCodec, serving(replies), "claude-x").with_max_tokens(100);
    let model = traced.sink.traced_model("own", bare);
    for chunks in [usize::MAX, 1] {
        let stream = model.stream(prompt(), StreamMode::Messages, &ExecutionContext::new()).await;
        stream.unwrap().take(chunks).count().await;
    }

    let trace = traced.ended();
    assert_snapshot!(trace.tree(), @r"
    chat own completed
    chat own cancelled
    ");
    assert!(trace.all("chat own")[0].get("gen_ai.response.time_to_first_chunk").is_f64());
}
