//! Columns that are stored in the names of folders, such as `region=eu/`, as Hive, Spark and Arrow write them.

use std::path::Path;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;

use crate::formats::sink::{Scalar, Sink};
use crate::model::classes::loose;

/// What stands for a null in a folder's name.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The values that all the rows of a file share.
#[derive(Debug, Default)]
pub struct FolderColumns {
    columns: IndexMap<String, Option<String>>,
}

impl FolderColumns {
    /// Of a file in these folders.
    pub fn of(folders: &Path) -> Self {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut columns = IndexMap::new();
        for folder in folders {
            if let Some((name, value)) = folder.to_string_lossy().split_once('=')
                && !name.is_empty()
            {
                let is_null = value.is_empty() || value == NULL;
                columns.insert(decoded(name), (!is_null).then(|| decoded(value)));
            }
        }
        Self { columns }
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }
}

/// A sink whose records also have a partition's columns. A record's own field of the same name comes first.
pub struct WithPartition<'a, S: Sink> {
    sink: &'a mut S,
    partition: &'a FolderColumns,
    /// The places of the partition's columns, if the file is a table.
    table_places: Option<Vec<Option<S::Place>>>,
    root: Option<S::Place>,
    /// For each of the partition's columns, whether the record has had a field of its name.
    shadowed: Vec<bool>,
}

#[derive(Clone, Copy)]
pub struct Place<P> {
    inner: P,
    is_root: bool,
}

impl<P> Place<P> {
    fn below_root(inner: P) -> Self {
        Self { inner, is_root: false }
    }
}

impl<'a, S: Sink> WithPartition<'a, S> {
    pub fn new(sink: &'a mut S, partition: &'a FolderColumns) -> Self {
        Self { sink, partition, table_places: None, root: None, shadowed: vec![false; partition.columns.len()] }
    }

    /// Adds the partition's values to the record that has just been walked, and gives the sink that holds it.
    pub fn complete(&mut self) -> &mut S {
        let Some(root) = self.root.take() else { return self.sink };
        for (column, (name, value)) in self.partition.columns.iter().enumerate() {
            let place = match &self.table_places {
                Some(places) => places[column],
                None if self.shadowed[column] => None,
                None => self.sink.field(root, name.as_bytes()),
            };
            if let Some(place) = place {
                self.sink.put(place, value.as_ref().map_or(Scalar::Null, |value| Scalar::Text(value.as_bytes())));
            }
        }
        self.sink
    }
}

impl<S: Sink> Sink for WithPartition<'_, S> {
    type Place = Place<S::Place>;

    fn begin(&mut self) -> Self::Place {
        let root = self.sink.begin();
        self.root = Some(root);
        self.shadowed.fill(false);
        Place { inner: root, is_root: true }
    }

    fn field(&mut self, at: Self::Place, name: &[u8]) -> Option<Self::Place> {
        if at.is_root
            && let Some(column) = self.partition.columns.keys().position(|own| own.as_bytes() == name)
        {
            self.shadowed[column] = true;
        }
        self.sink.field(at.inner, name).map(Place::below_root)
    }

    fn item(&mut self, at: Self::Place, index: usize) -> Option<Self::Place> {
        self.sink.item(at.inner, index).map(Place::below_root)
    }

    fn columns(&mut self, names: &[String]) -> Vec<Option<Self::Place>> {
        let is_added = |own: &&String| names.iter().all(|name| loose(name.as_bytes()) != loose(own.as_bytes()));
        let own = self.partition.columns.keys();
        let all: Vec<String> = names.iter().chain(own.clone().filter(is_added)).cloned().collect();
        let mut places = self.sink.columns(&all);
        let mut added = places.split_off(names.len()).into_iter();
        self.table_places = Some(own.map(|name| if is_added(&name) { added.next()? } else { None }).collect());
        places.into_iter().map(|place| place.map(Place::below_root)).collect()
    }

    fn put(&mut self, at: Self::Place, value: Scalar) {
        self.sink.put(at.inner, value);
    }

    fn empty_list(&mut self, at: Self::Place) {
        self.sink.empty_list(at.inner);
    }

    fn wants_float(&self, at: Self::Place) -> bool {
        self.sink.wants_float(at.inner)
    }
}
