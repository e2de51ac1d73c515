//! Whole programs: `run`, `compare`, `bisect` and `capture`.

mod answers;
mod caching;
mod capturing;
mod files;
mod gpu;
mod serving;
mod together;
mod toolkit;
mod truth;

use serde_json::Value;

use crate::containers::workshop::{Workshop, text};

/// The sources of these tests, and the fixtures.
const FOLDERS: &str = concat!(
    "T=",
    env!("CARGO_MANIFEST_DIR"),
    "/tests/it/programs; C=",
    env!("CARGO_MANIFEST_DIR"),
    "/cubins\n"
);

/// Has `./app`, of `app.c`, and its cubin as `k`.
fn with_app() -> Workshop {
    let shop = Workshop::new();
    shop.sh("cc $T/app.c -o app -ldl; cp $C/sm_80/wanted_residual.cubin k");
    shop
}

/// What `app.c` prints fused, by the host's own arithmetic.
fn fused_line(scale: f32) -> String {
    let (a, b) = (scale * 3.0 / 7.0, scale * 4.0 / 7.0);
    format!("{:?}", [a * b, a.mul_add(b, -(a * b))])
}

fn printed_pair(line: &str) -> String {
    let numbers = line.split_whitespace().filter_map(|word| word.parse::<f32>().ok());
    format!("{:?}", Vec::from_iter(numbers))
}

impl Workshop {
    /// Its stdout.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        text(&self.run(&format!("{FOLDERS}{script}")).stdout)
    }

    /// The JSON that a script prints, which must end with that status.
    #[track_caller]
    fn report(&self, script: &str, status: i32) -> Value {
        let output = self.attempt(&format!("{FOLDERS}{script}"));
        let both = format!("{script}\n{}{}", text(&output.stdout), text(&output.stderr));
        assert_eq!(output.status.code(), Some(status), "{both}");
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{both}"))
    }
}

fn lines(bisection: &Value) -> Vec<u64> {
    let lines = bisection["lines"].as_array().unwrap().iter();
    lines.map(|line| line["line"].as_u64().unwrap()).collect()
}

fn has_note(report: &Value, part: &str) -> bool {
    report["notes"].as_array().unwrap().iter().any(|note| note.as_str().unwrap().contains(part))
}
