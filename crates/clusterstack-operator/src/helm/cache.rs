use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;

const CAPACITY: usize = 6 << 20;

/// The most recently used results, up to a total size. The newest is kept whatever its size.
pub struct Recent<T: ?Sized>(Mutex<VecDeque<(String, Arc<T>, usize)>>);

impl<T: ?Sized> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: ?Sized> Recent<T> {
    pub fn get(&self, key: &str) -> Option<Arc<T>> {
        let mut entries = self.0.lock();
        let index = entries.iter().position(|(other, ..)| other == key)?;
        let entry = entries.remove(index)?;
        let value = entry.1.clone();
        entries.push_front(entry);
        Some(value)
    }

    pub fn put(&self, key: String, value: Arc<T>, size: usize) {
        let (mut entries, mut total) = (self.0.lock(), size);
        entries.retain(|(.., size)| {
            total += size;
            total <= CAPACITY
        });
        entries.push_front((key, value, size.max(1024)));
    }
}
