//! Streams, events and graphs. Work is done at once, unless its stream is being captured.

use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

use super::copies::Transfer;
use super::{Calls, nothing};
use crate::exec::device::{Answer, Device, refuse};
use crate::exec::host::Action;
use crate::exec::launching::Prepared;
use crate::exec::status::Status;

/// The default stream has three handles.
const LAST_DEFAULT_STREAM: u64 = 2;
const DISABLE_TIMING: u64 = 2;

#[derive(Clone)]
pub(in crate::exec) enum Work {
    Launch(Box<Prepared>),
    Transfer(Transfer),
    /// A function of the program's, and its arguments.
    Callback([u64; 4]),
}

#[derive(Default)]
struct Event {
    has_timing: bool,
    recorded: Option<Instant>,
    /// The graph that it was recorded in.
    graph: Option<u64>,
}

#[derive(Default)]
pub(in crate::exec) struct Streams {
    live: FxHashSet<u64>,
    has_made_any: bool,
    events: FxHashMap<u64, Event>,
    graphs: FxHashMap<u64, Vec<Work>>,
    /// The graph of each stream that is being captured.
    capturing: FxHashMap<u64, u64>,
    has_told_of_times: bool,
}

pub(super) const CALLS: Calls = &[
    (
        "cudaStreamCreate cudaStreamCreateWithFlags cudaStreamCreateWithPriority cuStreamCreate cuStreamCreateWithPriority",
        |it, [to, ..]| {
            let handle = it.new_handle();
            it.streams.live.insert(handle);
            it.streams.has_made_any = true;
            it.write(to, handle)
        },
    ),
    (
        "cudaStreamDestroy cuStreamDestroy",
        |it, [stream, ..]| if it.streams.live.remove(&stream) { Ok(()) } else { unknown("stream") },
    ),
    ("cudaStreamSynchronize cudaStreamQuery cuStreamSynchronize cuStreamQuery", |it, [stream, ..]| {
        match it.streams.is_capturing(stream) {
            true => refuse(Status::StreamCaptureUnsupported, "the stream is being captured"),
            false => it.streams.check(stream).and_then(|()| it.flush_printed()),
        }
    }),
    ("cudaDeviceSynchronize cudaThreadSynchronize cuCtxSynchronize", |it, _| it.flush_printed()),
    (
        "cudaStreamGetFlags cudaStreamGetPriority cudaStreamGetDevice cuStreamGetFlags cuStreamGetPriority cuStreamGetDevice",
        |it, [_, to, ..]| it.write(to, 0u32),
    ),
    ("cudaStreamGetId cuStreamGetId", |it, [stream, to, ..]| it.write(to, stream + 1)),
    ("cudaStreamSetAttribute cudaStreamCopyAttributes cudaGraphUpload", nothing),
    ("cudaLaunchHostFunc cuLaunchHostFunc", |it, [stream, function, data, ..]| {
        it.submit(stream, Work::Callback([function, data, 0, 0]))
    }),
    ("cudaStreamAddCallback cuStreamAddCallback", |it, [stream, function, data, ..]| {
        it.submit(stream, Work::Callback([function, stream, 0, data]))
    }),
    ("cudaEventCreate", |it, [to, ..]| make_event(it, to, 0)),
    ("cudaEventCreateWithFlags cuEventCreate", |it, [to, flags, ..]| make_event(it, to, flags)),
    ("cudaEventDestroy cuEventDestroy", |it, [event, ..]| {
        it.streams.events.remove(&event).map_or_else(|| unknown("event"), |_| Ok(()))
    }),
    ("cudaEventRecord cudaEventRecordWithFlags cuEventRecord cuEventRecordWithFlags", |it, [event, stream, ..]| {
        let graph = it.streams.check(stream).map(|()| it.streams.capturing.get(&stream).copied())?;
        let event = it.streams.event(event)?;
        (event.recorded, event.graph) = (Some(Instant::now()), graph);
        Ok(())
    }),
    ("cudaEventSynchronize cudaEventQuery cuEventSynchronize cuEventQuery", |it, [event, ..]| {
        it.streams.event(event).map(drop).and_then(|()| it.flush_printed())
    }),
    ("cudaStreamWaitEvent cuStreamWaitEvent", |it, [stream, event, ..]| {
        let graph =
            it.streams.event(event)?.graph.filter(|graph| it.streams.capturing.values().any(|open| open == graph));
        it.streams.capturing.extend(graph.map(|graph| (stream, graph)));
        it.streams.check(stream)
    }),
    ("cudaEventElapsedTime cuEventElapsedTime", |it, [to, start, end, ..]| {
        let mut time = |event| it.streams.event(event).map(|event| event.recorded.filter(|_| event.has_timing));
        let Some((start, end)) = time(start)?.zip(time(end)?) else {
            return refuse(Status::InvalidResourceHandle, "an event has not been recorded, or has no timing");
        };
        if !std::mem::replace(&mut it.streams.has_told_of_times, true) {
            it.warn("the times that this program measures are the simulator's, and say nothing of a GPU".to_owned());
        }
        it.write(to, 1e3 * (end.duration_since(start).as_secs_f32() - start.duration_since(end).as_secs_f32()))
    }),
    ("cudaStreamBeginCapture cuStreamBeginCapture", |it, [stream, ..]| match stream {
        0 | 1 => refuse(Status::StreamCaptureUnsupported, "the default stream cannot be captured"),
        _ if it.streams.is_capturing(stream) => refuse(Status::IllegalState, "the stream is being captured already"),
        _ => {
            let graph = it.streams.check(stream).map(|()| it.new_handle())?;
            it.streams.graphs.insert(graph, Vec::new());
            it.streams.capturing.insert(stream, graph);
            Ok(())
        }
    }),
    ("cudaStreamEndCapture cuStreamEndCapture", |it, [stream, to, ..]| {
        let Some(graph) = it.streams.capturing.remove(&stream) else {
            return refuse(Status::IllegalState, "the stream is not being captured");
        };
        it.streams.capturing.retain(|_, other| *other != graph);
        it.write(to, graph)
    }),
    ("cudaStreamIsCapturing cuStreamIsCapturing", |it, [stream, to, ..]| {
        it.write(to, u32::from(it.streams.is_capturing(stream)))
    }),
    (
        "cudaGraphInstantiate cudaGraphInstantiateWithFlags cudaGraphClone cuGraphInstantiateWithFlags",
        |it, [to, graph, ..]| {
            let (work, handle) = (it.streams.graph(graph)?, it.new_handle());
            it.streams.graphs.insert(handle, work);
            it.write(to, handle)
        },
    ),
    ("cudaGraphLaunch cuGraphLaunch", |it, [graph, stream, ..]| {
        it.streams.graph(graph)?.into_iter().try_for_each(|work| it.submit(stream, work))
    }),
    ("cudaGraphDestroy cudaGraphExecDestroy cuGraphDestroy cuGraphExecDestroy", |it, [graph, ..]| {
        it.streams.graphs.remove(&graph).map_or_else(|| unknown("graph"), |_| Ok(()))
    }),
];

fn unknown<T>(what: &str) -> Answer<T> {
    refuse(Status::InvalidResourceHandle, format!("the {what} was never made, or has been destroyed"))
}

fn make_event(device: &mut Device, to: u64, flags: u64) -> Answer {
    let handle = device.new_handle();
    device.streams.events.insert(handle, Event { has_timing: flags & DISABLE_TIMING == 0, ..Event::default() });
    device.write(to, handle)
}

impl Streams {
    pub(in crate::exec) fn are_several(&self) -> bool {
        self.has_made_any
    }

    pub(super) fn is_capturing(&self, stream: u64) -> bool {
        self.capturing.contains_key(&stream)
    }

    fn check(&self, stream: u64) -> Answer {
        if stream <= LAST_DEFAULT_STREAM || self.live.contains(&stream) { Ok(()) } else { unknown("stream") }
    }

    fn event(&mut self, handle: u64) -> Answer<&mut Event> {
        self.events.get_mut(&handle).map_or_else(|| unknown("event"), Ok)
    }

    fn graph(&self, handle: u64) -> Answer<Vec<Work>> {
        self.graphs.get(&handle).cloned().map_or_else(|| unknown("graph"), Ok)
    }
}

impl Device<'_> {
    pub(in crate::exec) fn submit(&mut self, stream: u64, work: Work) -> Answer {
        self.streams.check(stream)?;
        if let Some(graph) = self.streams.capturing.get(&stream) {
            self.streams.graphs.entry(*graph).or_default().push(work);
            return Ok(());
        }
        match work {
            Work::Launch(prepared) => self.run_launch(&prepared),
            Work::Transfer(transfer) => self.transfer(&transfer),
            Work::Callback(operands) => self.flush_printed().and_then(|()| self.call_back(operands)),
        }
    }

    /// A callback may make no CUDA call, but it may crash.
    fn call_back(&mut self, operands: [u64; 4]) -> Answer {
        match self.host.ask(Action::Call, &operands)? {
            0 => Ok(()),
            _ => self.stop("a callback of this stream crashed or made a CUDA call, which it must not".to_owned()),
        }
    }
}
