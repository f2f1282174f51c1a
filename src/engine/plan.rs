//! What both stages derive from a monitor's settings, and the part of it that must never change.

use std::ops::Range;
use std::sync::Arc;

use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::{Mistake, listed};
use crate::model::record::Heading;
use crate::model::settings::{Monitor, Task};
use crate::model::time::Millis;
use crate::stored::mirror;
use crate::summary::Shape;
use crate::track::rules::Rules;
use crate::window::calendar::{Calendar, standard_origin};
use crate::window::grid::Grid;
use crate::window::schedule::Schedule;

/// The settings that give stored summaries their meaning. They are recorded at a monitor's first start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FixedSettings {
    pub topic: String,
    pub classes: Vec<String>,
    pub multilabel: bool,
    pub segments: Vec<String>,
    pub zone: String,
    pub grid: Grid,
    /// The instant to which panes and fixed windows are aligned. `None` for a monitor that began in format 1, whose
    /// origin is local midnight on 1970-01-01.
    pub origin: Option<Millis>,
}

mirror!(struct FixedSettings as FixedSettings { topic, classes, multilabel, segments, zone, grid, origin });

impl FixedSettings {
    pub fn of(monitor: &Monitor, classes: &Classes) -> Result<Self, Mistake> {
        let mut segments: Vec<_> = monitor.layout.segments.iter().map(|column| column.name.clone()).collect();
        segments.sort();
        let zone = &monitor.timing.zone;
        let offset = || zone.to_fixed_offset().map_or(String::new(), |offset| offset.to_string());
        Ok(Self {
            topic: monitor.input.topic.clone(),
            classes: classes.names().into(),
            multilabel: monitor.estimation.task == Task::Multilabel,
            segments,
            zone: zone.iana_name().map_or_else(offset, String::from),
            grid: Grid::of(&monitor.timing.windows).map_err(|mistake| mistake.at("windows"))?,
            origin: Some(standard_origin(zone)),
        })
    }

    /// Fails, with the cure, unless the monitor can carry on from these, which were recorded.
    pub fn admit(&self, monitor: &Monitor, classes: &Classes) -> Result<(), Mistake> {
        let now = Self::of(monitor, classes)?;
        let task = |multilabel| if multilabel { "multilabel" } else { "single or ordinal" }.to_owned();
        let pairs = [
            ("topic", self.topic == now.topic, self.topic.clone(), now.topic),
            ("classes", self.classes == now.classes, listed(&self.classes), listed(&now.classes)),
            ("task", self.multilabel == now.multilabel, task(self.multilabel), task(now.multilabel)),
            ("segments", self.segments == now.segments, listed(&self.segments), listed(&now.segments)),
            ("timezone", self.zone == now.zone, self.zone.clone(), now.zone),
        ];
        let changed = pairs.into_iter().filter(|(_, same, ..)| !same);
        let mut reasons: Vec<_> =
            changed.map(|(setting, _, was, is)| format!("`{setting}` was [{was}] and is now [{is}]")).collect();

        let calendar = Calendar::new(monitor.timing.zone.clone(), self.origin);
        let misfits = monitor.timing.windows.iter().filter(|window| !self.grid.fits(window, &calendar));
        reasons.extend(
            misfits.map(|window| format!("the window {} cannot be made of its panes of {}", window.name(), self.grid)),
        );
        if reasons.is_empty() {
            return Ok(());
        }
        let name = &monitor.name;
        let reasons = reasons.join("; ");
        Err(mistake!(
            "the monitor {name} cannot carry on from what it stored: {reasons}. Undo the change, give the monitor a \
             new name, or stop every instance and run `priorwatch reset --monitor {name}`"
        ))
    }
}

#[derive(Clone, Debug)]
pub struct MonitorPlan {
    pub monitor: Monitor,
    pub heading: Arc<Heading>,
    pub shape: Shape,
    pub grid: Grid,
    pub calendar: Calendar,
    pub schedules: Vec<Schedule>,
    pub columns: Vec<Arc<str>>,
    pub rules: Rules,
}

impl MonitorPlan {
    /// A new monitor's plan, on the coarsest grid that its windows allow.
    pub fn new(monitor: &Monitor, classes: Arc<Classes>) -> Result<Self, Mistake> {
        Self::on(&FixedSettings::of(monitor, &classes)?, 0, monitor, classes)
    }

    /// The plan of a monitor that carries on with its recorded grid, origin and generation.
    pub fn on(
        fixed: &FixedSettings,
        generation: u32,
        monitor: &Monitor,
        classes: Arc<Classes>,
    ) -> Result<Self, Mistake> {
        let grid = fixed.grid;
        let calendar = Calendar::new(monitor.timing.zone.clone(), fixed.origin);
        let mut schedules: Vec<_> =
            monitor.timing.windows.iter().map(|spec| Schedule::new(spec, calendar.clone())).collect();
        if schedules.is_empty() {
            schedules.push(Schedule::whole(calendar.clone()));
        }
        Ok(Self {
            rules: Rules::new(monitor, &classes, grid.width())?,
            shape: Shape::new(monitor.estimation.task, classes.count()),
            heading: Arc::new(Heading {
                monitor: monitor.name.clone(),
                classes,
                method: monitor.estimation.method,
                generation,
            }),
            columns: monitor.layout.segments.iter().map(|column| column.name.as_str().into()).collect(),
            monitor: monitor.clone(),
            grid,
            calendar,
            schedules,
        })
    }

    /// Whether events are cut into windows, rather than estimated as one.
    pub fn is_windowed(&self) -> bool {
        !self.monitor.timing.windows.is_empty()
    }

    /// The pane that holds an instant.
    pub fn pane(&self, instant: Millis) -> Range<Millis> {
        self.grid.pane(instant, &self.calendar)
    }
}
