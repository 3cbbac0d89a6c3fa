//! NVBench's states as distributions, or as lines against one of their axes.

use indexmap::{IndexMap, IndexSet};

use super::{Distribution, Nvbench, grouped, sources};
use crate::judge::stats::Shape;
use crate::model::Metric;
use crate::render::charts::{Curve, Panel, Ridge, density_chart, series_chart};
use crate::render::scaling::{self, Point, Position};
use crate::support::{Error, Result, counted, some_of};

const ROWS_A_PAGE: usize = 40;
const PLOTS_A_PAGE: usize = 6;

impl Nvbench {
    pub(super) fn chart(
        &self,
        distributions: &[Distribution],
        warnings: &mut Vec<String>,
    ) -> Result<String> {
        match &self.x {
            Some(axis) => self.against(axis, distributions, warnings),
            None => self.distributions(distributions, warnings),
        }
    }

    /// Keeps the items of the chosen page, and says which it is if there are several.
    fn paged<T>(
        &self,
        items: &mut Vec<T>,
        most: usize,
        warnings: &mut Vec<String>,
    ) -> Result<String> {
        let (page, pages) = (self.page, items.len().div_ceil(most).max(1));
        if !(1..=pages).contains(&page) {
            return Err(Error::Usage(format!(
                "the plot has {}, and no page {page}",
                counted(pages as u64, "page")
            )));
        }
        items.drain(..(page - 1) * most);
        items.truncate(most);
        warnings.extend((pages > 1 && page == 1).then(|| {
            format!(
                "the plot is page 1 of {pages}; --page draws another, and --only chooses states"
            )
        }));
        Ok(if pages > 1 { format!("Page {page} of {pages}") } else { String::new() })
    }

    fn distributions(
        &self,
        distributions: &[Distribution],
        warnings: &mut Vec<String>,
    ) -> Result<String> {
        // The deviation is about the mean, so that is the point.
        let summarised = |it: &Distribution| {
            let known = |statistic| Some((statistic, it.time(statistic)?));
            let (statistic, value) = known("mean").or_else(|| known("median"))?;
            let deviation = it.state.noise().map_or(0.0, |noise| (noise * value).abs());
            Some((Shape::new(&[value], None)?, format!("only its {statistic} is known"), deviation))
        };
        let (sources, summaries) =
            (sources(distributions), Vec::from_iter(distributions.iter().map(summarised)));
        let curves = distributions.iter().zip(&summaries).filter_map(|(distribution, summary)| {
            let (shape, note, deviation) = match &distribution.sampled {
                Some(sampled) => (&sampled.shape, None, None),
                None => summary.as_ref().map(|it| (&it.0, Some(it.1.clone()), Some(it.2)))?,
            };
            let source = sources.get_index_of(&distribution.state.file)?;
            Some((&distribution.state, Curve { source, shape, note, deviation }))
        });
        let rows = grouped(curves).into_iter().flat_map(|(benchmark, states)| {
            states.into_iter().map(move |(label, curves)| (benchmark, Ridge { label, curves }))
        });
        let (mut rows, mut panels) = (Vec::from_iter(rows), IndexMap::<_, Vec<_>>::new());
        let page = self.paged(&mut rows, ROWS_A_PAGE, warnings)?;
        rows.into_iter()
            .for_each(|(benchmark, ridge)| panels.entry(benchmark).or_default().push(ridge));
        let panel = |(name, ridges): (&str, _)| Panel {
            heading: name.to_owned(),
            quantity: ("time", "s"),
            ridges,
        };
        let (panels, sources) =
            (Vec::from_iter(panels.into_iter().map(panel)), Vec::from_iter(sources.into_values()));
        Ok(density_chart(&panels, &sources, Some((&self.plot_options, &page))))
    }

    fn against(
        &self,
        axis: &str,
        distributions: &[Distribution],
        warnings: &mut Vec<String>,
    ) -> Result<String> {
        let sources = sources(distributions);
        let position = |Distribution { state, .. }: &Distribution| {
            let mut axes = state.axes.clone();
            let device = state.name.split(' ').find_map(|word| word.strip_prefix("Device="));
            axes.extend(device.map(|device| ("Device".to_owned(), device.into())));
            Position::named(&state.benchmark, &axes)
        };
        let positions = Vec::from_iter(distributions.iter().map(position));
        let has_medians =
            distributions.iter().all(|it| it.time("median").is_some() || it.time("mean").is_none());
        let statistic = if has_medians { "median" } else { "mean" };
        let points = distributions.iter().zip(&positions).filter_map(|(it, position)| {
            let metric = Metric::new(format!("{statistic} time"), it.time(statistic)?).unit("s");
            Some(Point {
                test: &it.state.benchmark,
                position,
                rank: None,
                machine: &sources[&it.state.file],
                metric: Some(metric),
            })
        });
        let (mut plots, mut axes) = (Vec::new(), IndexSet::new());
        for family in scaling::families(points) {
            axes.extend(family.parameters().into_keys().map(str::to_owned));
            let (lines, ambiguous) = family.lines(axis);
            warnings.extend((ambiguous > 0).then(|| {
                format!(
                    "{} of {} left out, since states repeat",
                    counted(ambiguous as u64, "line"),
                    family.title
                )
            }));
            plots.extend(scaling::as_plots(&family.title, axis, lines, None));
        }
        if plots.is_empty() {
            let axes = some_of(&Vec::from_iter(axes), 10);
            return Err(Error::Usage(format!(
                "nothing can be drawn against {axis:?}; the numeric axes are: {axes}"
            )));
        }
        self.paged(&mut plots, PLOTS_A_PAGE, warnings)?;
        Ok(series_chart(&plots, false, Some(&self.plot_options)))
    }
}
