//! The CEL expressions of waits.

use std::{collections::HashMap, thread::JoinHandle, time::Duration};

use cel::{Context, ExecutionError, Program};
use parking_lot::Mutex;
use serde_json::Value;

const LONGEST: usize = 8192;
/// The parser recurses, with large frames.
const STACK: usize = 64 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(5);

fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<JoinHandle<T>, String> {
    std::thread::Builder::new().stack_size(STACK).spawn(work).map_err(|error| error.to_string())
}

/// The error says what is wrong with the syntax. This blocks.
pub fn check(source: &str) -> Result<(), String> {
    if source.len() > LONGEST {
        return Err(format!("is longer than {LONGEST} bytes"));
    }
    let source = source.to_owned();
    let compile = move || Program::compile(&source).map(drop).map_err(|errors| errors.to_string());
    let result = spawn(compile)?.join().unwrap_or_else(|_| Err("the parser has failed".into()));
    result.map_err(|fault| format!("is not valid CEL: {}", fault.lines().next().unwrap_or_default()))
}

/// The error says why the expression does not hold yet.
pub async fn holds(source: &str, objects: Vec<(String, Value)>) -> Result<(), String> {
    // An evaluation cannot be stopped, so one that has overrun is not started again until it ends.
    static OVERDUE: Mutex<Vec<(String, JoinHandle<()>)>> = Mutex::new(Vec::new());
    const TOO_SLOW: &str = "the expression gave no result in 5 s";
    OVERDUE.lock().retain(|(_, thread)| !thread.is_finished());
    if OVERDUE.lock().iter().any(|(overdue, _)| overdue == source) {
        return Err(TOO_SLOW.into());
    }
    let (own, (sender, receiver)) = (source.to_owned(), tokio::sync::oneshot::channel());
    let thread = spawn(move || drop(sender.send(evaluate(&own, objects))))?;
    let answer = tokio::time::timeout(TIME_LIMIT, receiver).await;
    answer.ok().and_then(Result::ok).unwrap_or_else(|| {
        OVERDUE.lock().push((source.into(), thread));
        Err(TOO_SLOW.into())
    })
}

fn evaluate(source: &str, objects: Vec<(String, Value)>) -> Result<(), String> {
    let (program, mut context) =
        (Program::compile(source).map_err(|errors| errors.to_string())?, Context::default());
    for (key, object) in objects {
        context.add_variable_from_value(key, convert(object));
    }
    match program.execute(&context) {
        Ok(cel::Value::Bool(true)) => Ok(()),
        Ok(cel::Value::Bool(false)) => Err("the expression is false".into()),
        Ok(_) => Err("the expression's result is not a boolean".into()),
        Err(error @ (ExecutionError::NoSuchKey(_) | ExecutionError::UndeclaredReference(_))) => {
            Err(format!("the expression cannot be evaluated: {error}"))
        }
        // Other errors quote their operands, which may come from a Secret.
        Err(error) => {
            let kind: String = format!("{error:?}").chars().take_while(char::is_ascii_alphabetic).collect();
            Err(format!("the expression cannot be evaluated: {kind}"))
        }
    }
}

/// The library's own conversion would make every natural number a `uint`.
fn convert(value: Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(flag),
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or_default()), cel::Value::Int),
        Value::String(text) => text.into(),
        Value::Array(items) => items.into_iter().map(convert).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.into_iter().map(|(name, field)| (name, convert(field))).collect::<HashMap<_, _>>().into()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn only_true_holds_and_no_fault_quotes_a_value() {
        let object = json!({"replicas": 2, "word": "hunter2", "conditions": [{"type": "Ready"}]});
        for (source, fault) in [
            (
                "d.replicas + 1 == 3 && d.conditions.exists(c, c.type == 'Ready') && !has(d.status) && d.word.matches('^h')",
                "",
            ),
            ("d.replicas > 2", "false"),
            ("d.replicas", "not a boolean"),
            ("d.status.ready", "status"),
            ("d.word - 1 == 0", "cannot be evaluated"),
        ] {
            let said = holds(source, vec![("d".into(), object.clone())]).await.err().unwrap_or_default();
            assert!(
                said.contains(fault) && said.is_empty() == fault.is_empty() && !said.contains("hunter2"),
                "{source}: {said}"
            );
        }
    }

    #[test]
    fn bad_syntax_is_refused_however_deep() {
        for source in ["a ==".into(), String::new(), "(".repeat(8000), "a".repeat(9000)] {
            assert!(check(&source).is_err());
        }
        assert_eq!(check("a.b == 1"), Ok(()));
    }

    #[test]
    fn an_expression_that_has_overrun_is_not_started_again_and_stops_no_other() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let ask = |source| runtime.block_on(holds(source, vec![("l".into(), (0..1000).collect())]));
        let endless = "l.all(a, l.all(b, l.all(c, l.all(d, true))))";
        let (first, since) = (ask(endless), std::time::Instant::now());
        assert!(first.is_err() && ask(endless) == first && since.elapsed() < TIME_LIMIT);
        assert_eq!(ask("l.all(a, a >= 0)"), Ok(()));
    }
}
