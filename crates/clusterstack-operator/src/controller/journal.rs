use parking_lot::Mutex;
use reconcile_core::{Error, Pass, PlannedChange, Status};
use serde_json::Value;

/// A pass, and whether it writes. Under `plan` each write is listed instead.
pub struct Journal<'a> {
    pub pass: &'a Pass,
    planned: Option<Mutex<Vec<PlannedChange>>>,
}

impl<'a> Journal<'a> {
    pub fn real(pass: &'a Pass) -> Self {
        Self { pass, planned: None }
    }

    pub fn planned(pass: &'a Pass) -> Self {
        Self { pass, planned: Some(Mutex::default()) }
    }

    pub fn is_plan(&self) -> bool {
        self.planned.is_some()
    }

    /// Returns whether the change has been listed, and so is not to be made.
    pub fn lists(&self, action: &'static str, target: impl ToString, detail: &str) -> bool {
        let change = || PlannedChange::new(action, target.to_string(), detail);
        self.planned.as_ref().map(|planned| planned.lock().push(change())).is_some()
    }

    /// What was listed before an error is shown with it.
    pub fn into_plan<T>(self, result: Result<T, Error>) -> Result<Vec<PlannedChange>, Error> {
        result.err().into_iter().for_each(|error| self.pass.foresee(error));
        Ok(self.planned.map(Mutex::into_inner).unwrap_or_default())
    }

    pub async fn record(&self, status: &mut impl Status) -> Result<(), Error> {
        if self.is_plan() { Ok(()) } else { self.pass.record(status).await }
    }

    pub async fn record_spec(&self, annotations: Value, spec: Value) -> Result<(), Error> {
        let metadata = [("annotations".to_owned(), annotations)].into_iter().collect();
        if self.is_plan() { Ok(()) } else { self.pass.record_spec(metadata, spec).await }
    }
}
