//! The variables that make a command send its spans to `record`.

use std::env;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;

const SWITCHES: [(&str, &str); 8] = [
    ("OTEL_TRACES_EXPORTER", "otlp"),
    ("CLAUDE_CODE_ENABLE_TELEMETRY", "1"),
    ("CLAUDE_CODE_ENHANCED_TELEMETRY_BETA", "1"),
    ("GEMINI_TELEMETRY_ENABLED", "true"),
    ("GEMINI_TELEMETRY_TRACES_ENABLED", "true"),
    ("GEMINI_TELEMETRY_TARGET", "local"),
    ("GEMINI_TELEMETRY_OTLP_PROTOCOL", "http"),
    ("GEMINI_TELEMETRY_LOG_PROMPTS", "false"),
];

/// The last two are Gemini CLI's and OpenLLMetry's, which read no standard variable.
const ENDPOINTS: [&str; 3] =
    ["OTEL_EXPORTER_OTLP_ENDPOINT", "GEMINI_TELEMETRY_OTLP_ENDPOINT", "TRACELOOP_BASE_URL"];

const PROTOCOL: &str = "OTEL_EXPORTER_OTLP_PROTOCOL";

pub(super) fn point_at(command: &mut Command, mut address: SocketAddr) {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let (url, set) =
        (format!("http://{address}"), |name: &str| env::var(name).ok().filter(|it| !it.is_empty()));
    // Claude Code has no default.
    let protocol = set(PROTOCOL).unwrap_or_else(|| "http/protobuf".to_owned());
    command.envs(SWITCHES).envs(ENDPOINTS.map(|name| (name, &url))).env(PROTOCOL, &protocol);
    for signal in ["traces", "metrics", "logs"] {
        let name = |setting| format!("OTEL_EXPORTER_OTLP_{}_{setting}", signal.to_uppercase());
        let is_grpc = set(&name("PROTOCOL")).as_ref().unwrap_or(&protocol) == "grpc";
        command.env(
            name("ENDPOINT"),
            if is_grpc { url.clone() } else { format!("{url}/v1/{signal}") },
        );
    }
    // Many clients send even to loopback by way of a proxy.
    if env::vars_os().any(|(name, _)| {
        ["http_proxy", "https_proxy", "all_proxy"].iter().any(|it| name.eq_ignore_ascii_case(it))
    }) {
        let listed = set("no_proxy").or_else(|| set("NO_PROXY"));
        if listed.as_deref() != Some("*") {
            let hosts =
                listed.into_iter().chain([address.ip().to_string()]).collect::<Vec<_>>().join(",");
            command.env("no_proxy", &hosts).env("NO_PROXY", &hosts);
        }
    }
}
