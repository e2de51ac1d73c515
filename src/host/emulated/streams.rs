//! Streams, events and callbacks. Work is done when it is given, unless its stream is being captured.

use std::time::Instant;

use rustc_hash::FxHashMap;

use super::copies::{Copying, Setting};
use super::graph::Graph;
use super::kernels::KernelRun;
use super::status::{Refused, Served, Status, ensure};
use super::{Interface, Process};
use crate::host::call::Parameters;

const LEGACY: u64 = 1;
const PER_THREAD: u64 = 2;
const NON_BLOCKING: u32 = 1;
const WITHOUT_TIMING: u32 = 2;
const HIGHEST_PRIORITY: i32 = -5;
/// Of `cudaStreamCaptureMode`, after the global one.
const THREAD_LOCAL: u32 = 1;
const RELAXED: u32 = 2;

#[derive(Clone)]
pub enum Work {
    Kernel(KernelRun),
    Copy(Copying),
    Set(Setting),
    /// A function of the program's, with its arguments.
    Host(u64, Vec<u64>),
    Graph(Graph),
    Nothing,
    Wait,
    Record(u64),
    /// A graph's memory is there all the time, so these do nothing.
    Allocate,
    Free,
}

/// A place in a capture: the stream where that began, and the nodes that come before.
#[derive(Clone)]
struct Frontier {
    origin: u64,
    nodes: Vec<u64>,
}

#[derive(Default)]
struct Stream {
    flags: u32,
    priority: i32,
    frontier: Option<Frontier>,
}

struct Event {
    flags: u32,
    recorded: Option<Instant>,
    captured: Option<Frontier>,
}

struct Capture {
    /// Its handle.
    graph: u64,
    mode: u32,
    thread: u64,
    is_spoilt: bool,
}

#[derive(Default)]
pub struct Streams {
    streams: FxHashMap<u64, Stream>,
    events: FxHashMap<u64, Event>,
    /// By the stream where each began.
    captures: FxHashMap<u64, Capture>,
}

impl Process<'_, '_> {
    pub(super) fn stream_key(&mut self, handle: u64) -> Served<u64> {
        let key = match handle {
            0 if !self.is_per_thread => LEGACY,
            0 | PER_THREAD => {
                if self.own().stream == 0 {
                    self.own().stream = self.new_handle();
                }
                self.own().stream
            }
            LEGACY => LEGACY,
            _ => {
                return ensure(self.streams.streams.contains_key(&handle), Status::InvalidHandle)
                    .map(|()| handle);
            }
        };
        self.streams.streams.entry(key).or_default();
        Ok(key)
    }

    fn stream(&mut self, handle: u64) -> Served<&mut Stream> {
        let key = self.stream_key(handle)?;
        Ok(self.streams.streams.entry(key).or_default())
    }

    fn event(&mut self, handle: u64) -> Served<&mut Event> {
        Ok(self.streams.events.get_mut(&handle).ok_or(Status::InvalidHandle)?)
    }

    /// Spoils the captures that `is_hit` picks, and fails if there are any.
    fn spoil(&mut self, status: Status, is_hit: impl Fn(u64, &Capture) -> bool) -> Served {
        let hit =
            self.streams.captures.iter_mut().filter(|(origin, capture)| is_hit(**origin, capture));
        ensure(hit.map(|(_, capture)| capture.is_spoilt = true).count() == 0, status)
    }

    /// For a call that a graph could not repeat.
    pub(super) fn forbid_during_capture(&mut self) -> Served {
        let (thread, own_mode) = (self.thread, self.own().capture_mode);
        self.spoil(Status::CaptureUnsupported, |_, capture| match capture.mode {
            _ if own_mode == RELAXED => false,
            RELAXED => false,
            mode => capture.thread == thread || mode != THREAD_LOCAL && own_mode != THREAD_LOCAL,
        })
    }

    pub(super) fn is_captured(&mut self, stream: u64) -> Served<bool> {
        Ok(self.stream(stream)?.frontier.is_some())
    }

    /// For a job in the order of a stream, which other streams' captures allow.
    pub(super) fn despite_captures(&mut self, job: impl FnOnce(&mut Self) -> Served) -> Served {
        let mode = std::mem::replace(&mut self.own().capture_mode, RELAXED);
        let done = job(self);
        self.own().capture_mode = mode;
        done
    }

    pub(super) fn submit(&mut self, stream: u64, work: Work) -> Served {
        let key = self.stream_key(stream)?;
        let Some(Frontier { origin, nodes }) = self.stream(key)?.frontier.clone() else {
            if key == LEGACY && !self.streams.captures.is_empty() {
                let streams =
                    self.streams.streams.values().filter(|stream| stream.flags & NON_BLOCKING == 0);
                let blocking: Vec<_> =
                    streams.filter_map(|stream| Some(stream.frontier.as_ref()?.origin)).collect();
                self.spoil(Status::CaptureImplicit, |origin, _| blocking.contains(&origin))?;
            }
            return self.perform(&work);
        };
        let capture = &self.streams.captures[&origin];
        ensure(!capture.is_spoilt, Status::CaptureInvalidated)?;
        let node = self.add_node(capture.graph, nodes, work)?;
        self.stream(key)?.frontier = Some(Frontier { origin, nodes: vec![node] });
        Ok(())
    }

    /// After a fault, nothing more is done.
    pub(super) fn perform(&mut self, work: &Work) -> Served {
        match work {
            _ if self.sticky.is_some() => Ok(()),
            Work::Kernel(run) => self.run_kernel(run),
            Work::Copy(copying) => self.copy(*copying),
            Work::Set(setting) => self.set(*setting),
            Work::Host(function, arguments) => {
                self.flush_printed()?;
                Ok(self.guest.invoke(*function, arguments).map(drop)?)
            }
            Work::Graph(graph) => graph.work().try_for_each(|work| self.perform(work)),
            Work::Nothing | Work::Wait | Work::Allocate | Work::Free => Ok(()),
            Work::Record(event) => self
                .event(*event)
                .map(|event| (event.recorded, event.captured) = (Some(Instant::now()), None)),
        }
    }

    fn create_stream(&mut self, result: u64, flags: u32, priority: i32) -> Served {
        ensure(flags <= NON_BLOCKING, Status::InvalidValue)?;
        let (handle, priority) = (self.new_handle(), priority.clamp(HIGHEST_PRIORITY, 0));
        self.streams.streams.insert(handle, Stream { flags, priority, frontier: None });
        self.give(result, handle)
    }

    fn create_event(&mut self, result: u64, flags: u32) -> Served {
        let handle = self.new_handle();
        self.streams.events.insert(handle, Event { flags, recorded: None, captured: None });
        self.give(result, handle)
    }

    fn wait_for_event(&mut self, stream: u64, event: u64) -> Served {
        let (captured, own) = (self.event(event)?.captured.clone(), self.stream(stream)?);
        let Some(Frontier { origin, nodes }) = captured else { return Ok(()) };
        let frontier = own.frontier.get_or_insert(Frontier { origin, nodes: Vec::new() });
        ensure(frontier.origin == origin, Status::CaptureMerge)?;
        frontier.nodes.extend(nodes);
        frontier.nodes.sort_unstable();
        frontier.nodes.dedup();
        Ok(())
    }

    fn begin_capture(&mut self, stream: u64, mode: u32) -> Served {
        let origin = self.stream_key(stream)?;
        ensure(origin != LEGACY, Status::CaptureUnsupported)?;
        ensure(self.stream(origin)?.frontier.is_none(), Status::IllegalState)?;
        let capture = Capture {
            graph: self.new_graph(Graph::default()),
            mode,
            thread: self.thread,
            is_spoilt: false,
        };
        self.streams.captures.insert(origin, capture);
        self.stream(origin)?.frontier = Some(Frontier { origin, nodes: Vec::new() });
        Ok(())
    }

    fn end_capture(&mut self, stream: u64, result: u64) -> Served {
        let origin = self.stream_key(stream)?;
        let last = self.stream(origin)?.frontier.clone().ok_or(Status::IllegalState)?.nodes;
        let capture = self.streams.captures.remove(&origin).ok_or(Status::CaptureUnmatched)?;
        let Streams { streams, events, .. } = &mut self.streams;
        let places = streams
            .values_mut()
            .map(|own| &mut own.frontier)
            .chain(events.values_mut().map(|own| &mut own.captured));
        places.for_each(|place| drop(place.take_if(|frontier| frontier.origin == origin)));
        let is_joined = self.graph(capture.graph)?.all_lead_to(&last);
        self.offer(result, if is_joined && !capture.is_spoilt { capture.graph } else { 0 })?;
        ensure(!capture.is_spoilt, Status::CaptureInvalidated)
            .and(ensure(is_joined, Status::CaptureUnjoined))
    }

    /// Gives the `cudaStreamCaptureStatus`, and then the graph and its last nodes.
    fn capture_of(&mut self, stream: u64, status: u64) -> Served<Option<(u64, Vec<u64>)>> {
        let frontier = self.stream(stream)?.frontier.clone();
        let capture = frontier.as_ref().map(|frontier| &self.streams.captures[&frontier.origin]);
        let (state, graph) = capture.map(|own| (1 + u32::from(own.is_spoilt), own.graph)).unzip();
        self.give(status, state.unwrap_or(0)).map(|()| graph.zip(frontier.map(|own| own.nodes)))
    }

    pub(super) fn streams_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        // The driver's names are the runtime's, less two letters.
        let plain = name.strip_prefix("cuda").or(name.strip_prefix("cu")).unwrap_or(name);
        let is_driver = self.interface == Interface::Driver;
        match plain {
            "DeviceSynchronize" | "ThreadSynchronize" | "CtxSynchronize" | "CtxSynchronize_v2" => {
                self.spoil(Status::CaptureUnsupported, |_, _| true)
                    .and_then(|()| self.synchronised())
            }
            "StreamCreate" if !is_driver => self.create_stream(p.word(), 0, 0),
            "StreamCreate" | "StreamCreateWithFlags" => self.create_stream(p.word(), p.int(), 0),
            "StreamCreateWithPriority" => self.create_stream(p.word(), p.int(), p.int() as i32),
            "StreamDestroy" | "StreamDestroy_v2" => {
                let handle = p.word();
                ensure(
                    handle > PER_THREAD && self.streams.streams.remove(&handle).is_some(),
                    Status::InvalidHandle,
                )
            }
            "StreamSynchronize" | "StreamQuery" => {
                let origin =
                    self.stream(p.word())?.frontier.as_ref().map(|frontier| frontier.origin);
                self.spoil(Status::CaptureUnsupported, |own, _| Some(own) == origin)
                    .and_then(|()| self.synchronised())
            }
            "StreamGetFlags" => self
                .stream(p.word())
                .map(|own| own.flags)
                .and_then(|flags| self.give(p.word(), flags)),
            "StreamGetPriority" => self
                .stream(p.word())
                .map(|own| own.priority)
                .and_then(|own| self.give(p.word(), own)),
            "StreamGetId" => self.stream_key(p.word()).and_then(|key| self.give(p.word(), key)),
            "StreamGetDevice" => self.stream_key(p.word()).and_then(|_| self.give(p.word(), 0u32)),
            "StreamGetCtx" | "StreamGetCtx_v2" => {
                let (_, context) =
                    (self.stream_key(p.word())?, self.current().ok_or(Status::InvalidContext)?);
                self.give(p.word(), context)?;
                // No stream has a green context.
                if plain.ends_with("v2") { self.offer(p.word(), 0u64) } else { Ok(()) }
            }
            // They are hints for the caches and the scheduler.
            "StreamSetAttribute" | "StreamCopyAttributes" => self.stream_key(p.word()).map(drop),
            "DeviceGetStreamPriorityRange" | "CtxGetStreamPriorityRange" => {
                self.offer(p.word(), 0).and_then(|()| self.offer(p.word(), HIGHEST_PRIORITY))
            }
            "StreamWaitEvent" => self.wait_for_event(p.word(), p.word()),
            "LaunchHostFunc" | "LaunchHostFunc_v2" => {
                self.submit(p.word(), Work::Host(p.word(), vec![p.word()]))
            }
            "StreamAddCallback" => {
                let [stream, function, data] = p.words();
                ensure(self.stream(stream)?.frontier.is_none(), Status::CaptureUnsupported)?;
                self.submit(
                    stream,
                    Work::Host(function, vec![stream, Status::Success as u64, data]),
                )
            }

            "EventCreate" if !is_driver => self.create_event(p.word(), 0),
            "EventCreate" | "EventCreateWithFlags" => self.create_event(p.word(), p.int()),
            "EventDestroy" | "EventDestroy_v2" => {
                ensure(self.streams.events.remove(&p.word()).is_some(), Status::InvalidHandle)
            }
            "EventRecord" | "EventRecordWithFlags" => {
                let [event, stream] = p.words();
                let is_node = plain.ends_with("Flags") && p.int() != 0;
                match self.stream(stream)?.frontier.clone() {
                    Some(frontier) if !is_node => {
                        self.event(event).map(|own| own.captured = Some(frontier))
                    }
                    _ => self.submit(stream, Work::Record(event)),
                }
            }
            "EventSynchronize" | "EventQuery" => {
                ensure(self.event(p.word())?.captured.is_none(), Status::CapturedEvent)
                    .and_then(|()| self.synchronised())
            }
            "EventElapsedTime" | "EventElapsedTime_v2" => {
                let result = p.word();
                let mut time = || -> Served<Instant> {
                    let event = self.event(p.word())?;
                    Ok(event
                        .recorded
                        .filter(|_| event.flags & WITHOUT_TIMING == 0)
                        .ok_or(Status::InvalidHandle)?)
                };
                let (start, end) = (time()?, time()?);
                self.give(result, 1e3 * ((end - start).as_secs_f32() - (start - end).as_secs_f32()))
            }

            "StreamBeginCapture" if is_driver => self.begin_capture(p.word(), 0),
            "StreamBeginCapture" | "StreamBeginCapture_v2" => self.begin_capture(p.word(), p.int()),
            "StreamEndCapture" => self.end_capture(p.word(), p.word()),
            "StreamIsCapturing" => self.capture_of(p.word(), p.word()).map(drop),
            "StreamGetCaptureInfo" | "StreamGetCaptureInfo_v2" | "StreamGetCaptureInfo_v3" => {
                let Some((graph, nodes)) = self.capture_of(p.word(), p.word())? else {
                    return Ok(());
                };
                self.offer(p.word(), graph)?;
                let has_edges = plain.ends_with("v3") || self.interface == Interface::Runtime13;
                if !has_edges && !plain.ends_with("v2") {
                    return Ok(());
                }
                let ([to_graph, to_nodes], to_edges) =
                    (p.words(), if has_edges { p.word() } else { 0 });
                for (to, words) in [(to_nodes, nodes.clone()), (to_edges, vec![0; nodes.len()])] {
                    let list =
                        if to == 0 { 0 } else { self.guest.place(bytemuck::cast_slice(&words))? };
                    self.offer(to, list)?;
                }
                self.offer(to_graph, graph).and_then(|()| self.offer(p.word(), nodes.len() as u64))
            }
            "ThreadExchangeStreamCaptureMode" => {
                let place = p.word();
                let new = self.guest.read(place, 4)?.int(0);
                let old = std::mem::replace(&mut self.own().capture_mode, new);
                self.give(place, old)
            }
            _ => Err(Refused::Elsewhere),
        }
    }
}
