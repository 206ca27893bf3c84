//! The way back from a value, link by link.

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::Session;
use crate::sim::recording::{Making, Part, Place, Source, Value};
use crate::spec::SourceLine;
use crate::text::printable;

/// Links in a printed trail, and in one run of links that leave no choice.
const MOST_LINKS: usize = 500;
const LONGEST_RUN: usize = 24;

/// A value and how it was made, in words.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Link {
    /// How many links lead from it to the first.
    pub(crate) depth: usize,
    /// What it is to the link that it feeds, unless it is simply its data.
    pub(crate) part: Option<String>,
    pub(crate) name: String,
    pub(crate) value: String,
    /// Of the step that made it.
    pub(crate) line: Option<u32>,
    pub(crate) opcode: Option<&'static str>,
    pub(crate) block: Option<[u32; 3]>,
    pub(crate) thread: Option<[u32; 3]>,
    pub(crate) source: Option<SourceLine>,
    /// The step's line, opcode and thread; or what it is if no step made it.
    pub(crate) maker: String,
    /// Where it was first, if it has only been moved since.
    pub(crate) origin: Option<String>,
    pub(crate) remark: Option<&'static str>,
    #[serde(skip)]
    indent: usize,
}

impl Link {
    /// Such as `A[3][0] %r5.1 = 0.5`.
    pub(crate) fn subject(&self) -> String {
        format!(
            "{}{} = {}",
            self.part.as_ref().map(|part| format!("{part} ")).unwrap_or_default(),
            self.name,
            self.value
        )
    }
}

impl Session {
    pub(crate) fn link(&self, Source { part, value }: Source) -> Link {
        let (recording, making) = (&self.recording, self.recording.making(value));
        let by = making.by.map(|(step, lane)| (step, recording.step(step).warp, lane));
        let (line, opcode) =
            (by.map(|it| recording.line(it.0)), by.and_then(|it| Some(recording.opcode(it.0)?.name())));
        let maker = by.zip(line).map(|((_, warp, lane), line)| {
            format!("line {line}, {}, {}", self.thread_name(warp, lane), opcode.unwrap_or_default())
        });
        Link {
            depth: 0,
            indent: 0,
            part: match part {
                Part::Term(matrix, [row, column]) => Some(format!("{matrix}[{row}][{column}]")),
                Part::Condition => Some("if".to_owned()),
                Part::Address => Some("at".to_owned()),
                Part::Moved | Part::Operand => None,
            },
            name: self.name(value),
            value: self.number(value),
            line,
            opcode,
            block: by.map(|(_, warp, _)| recording.block_of(warp)),
            thread: by.map(|(_, warp, lane)| recording.thread_of(warp, lane)),
            source: line.and_then(|line| self.source_map.at(line)),
            maker: maker.unwrap_or_else(|| self.beginning(value, &making).to_owned()),
            origin: self
                .origin(value)
                .filter(|&origin| origin != value && part.is_data())
                .map(|origin| self.name(origin)),
            remark: making.remark,
        }
    }

    /// The earliest place in memory on its way.
    pub(super) fn origin(&self, value: Value) -> Option<Value> {
        self.recording.way(value).filter(|value| value.address().is_some()).last()
    }

    /// Each place at which it has been, from the first, as in `a[3][5] → tile+288 (bank 8) → lane 5 %r12.1`.
    pub(crate) fn way(&self, value: Value) -> String {
        let station = |value: Value| match value.place {
            Place::Register { lane, .. } => format!("lane {lane} {}", self.name(value)),
            Place::Memory(_) => self.name(value),
        };
        let mut stations: Vec<_> = self.recording.way(value).map(station).collect();
        stations.reverse();
        stations.join(" → ")
    }

    /// A value, and then its data for as long as there is only one.
    pub(crate) fn run_from(&self, first: Source) -> Vec<Source> {
        let only = |source: &Source| {
            let sources = self.recording.making(source.value).sources;
            let mut data = sources.iter().filter(|it| it.part.is_data());
            data.next().filter(|_| data.next().is_none()).copied()
        };
        std::iter::successors(Some(first), only).take(LONGEST_RUN).collect()
    }

    /// Depth first. Only where a value has several sources is one of `branches` spent.
    pub(crate) fn trail(&self, value: Value, branches: usize, with_addresses: bool) -> Vec<Link> {
        let (mut links, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = vec![(Source { part: Part::Operand, value }, 0, 0)];
        while let Some((source, depth, indent)) = pending.pop().filter(|_| links.len() < MOST_LINKS) {
            let Making { by, mut sources, .. } = self.recording.making(source.value);
            sources.retain(|it| with_addresses || it.part != Part::Address);
            let (is_new, is_factor) = (
                seen.insert((by, source.value.place, source.value.bit)),
                matches!(source.part, Part::Term('A' | 'B', _)),
            );
            let below = indent + usize::from(sources.len() > 1);
            let remark = match () {
                () if is_factor || sources.is_empty() => None,
                () if !is_new => Some("as above"),
                () if links.len() + 1 == MOST_LINKS => Some("the trail is cut here"),
                () if below > branches => Some("--depth goes further"),
                () => None,
            };
            let link = self.link(source);
            links.push(Link {
                depth,
                indent,
                remark: remark.or(link.remark),
                origin: link.origin.filter(|_| is_factor || remark.is_some()),
                ..link
            });
            // The sum before is long, so it comes after the terms that are added to it.
            sources.sort_by_key(|it| matches!(it.part, Part::Term('C', _)));
            pending.extend(
                sources.into_iter().rev().filter(|_| remark.is_none() && !is_factor).map(|it| (it, depth + 1, below)),
            );
        }
        links
    }

    pub(crate) fn trail_text(links: &[Link]) -> String {
        let subjects: Vec<_> =
            links.iter().map(|link| format!("{}{}", "  ".repeat(link.indent), link.subject())).collect();
        let (width, mut last_source) = (subjects.iter().map(|it| it.chars().count()).max().unwrap_or(0).min(48), None);
        let line = |(link, subject): (&Link, &String)| {
            let origin = link.origin.as_ref().map(|origin| format!("← {origin}  ")).unwrap_or_default();
            let remark = link.remark.map(|remark| format!(" ({remark})")).unwrap_or_default();
            let is_news =
                link.source.is_some() && std::mem::replace(&mut last_source, link.source.clone()) != link.source;
            let source = link
                .source
                .as_ref()
                .filter(|_| is_news)
                .map(|it| format!("\n{:width$}    {it}", ""))
                .unwrap_or_default();
            format!("{}{source}\n", printable(&format!("{subject:width$}  {origin}{}{remark}", link.maker)))
        };
        links.iter().zip(&subjects).map(line).collect()
    }
}
