use super::*;
use crate::sim::recording::{Part, Source};
use crate::spec::{Input, Options};
use crate::types::PtxType;

fn open(spec: &str, place: &str) -> (Arc<Session>, Position) {
    let program = Input::from_text("k.toml", spec).load(&Options::default()).unwrap();
    let to = Destination::parse(place).unwrap();
    let session = Session::open(&program, Effort::Full, &to, &Arc::default()).unwrap();
    let at = session.find(&to, None).unwrap();
    (Arc::new(session), at)
}

/// The body starts on line 8, with `%x` at the thread's element of `x`, which holds its index.
fn kernel(before: &str, body: &str, grid: u32) -> String {
    format!(
        "sm = 90\ncode = '''\n.version 8.0\n.target sm_90\n.address_size 64\n\
         {before} .entry k(.param .u64 x) {{ .reg .b32 %t, %b, %r<9>; .reg .b64 %x; .reg .b16 %h<2>; .reg .pred %p;
         ld.param.u64 %x, [x]; mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mad.lo.u32 %r0, %b, 32, %t; mad.wide.u32 %x, %r0, 4, %x;
         {body} }}'''
         [launch]\ngrid = {grid}\nblock = 32\nargs = ['x']\n[buffers.x]\ntype = 'u32'\nlen = 128\nfill = 'index'\n"
    )
}

fn trail(session: &Session, name: &str) -> Vec<Link> {
    session.trail(session.element(&element(name).unwrap()).unwrap(), 3, false)
}

fn gemm(sm: u32, parameters: &str) -> String {
    format!("template = 'gemm'\nsm = {sm}\n[params]\nm = 128\nn = 256\nk = 64\n{}", parameters.replace("; ", "\n"))
}

const GEMMS: [(u32, &str); 9] = [
    (75, ""),
    (80, ""),
    (80, "path = 'wmma'; shared_layout = 'padded'"),
    (80, "dtype = 'tf32'; tile_k = 16"),
    (80, "dtype = 's8'; layout_b = 'col'"),
    (89, "dtype = 'e4m3'; layout_b = 'row'"),
    (90, ""),
    (90, "dtype = 'e4m3'; layout_b = 'col'"),
    (100, ""),
];

#[test]
fn an_element_of_a_gemm_leads_back_to_its_row_of_a_and_its_column_of_b() {
    for (sm, parameters) in GEMMS {
        let (session, _) = open(&gemm(sm, parameters), "c[77][141]");
        let (recording, stored) = (&session.recording, session.element(&element("c[77][141]").unwrap()).unwrap());
        let (mut pending, mut factors) = (vec![stored], Vec::new());
        while let Some(value) = pending.pop() {
            for Source { part, value } in recording.making(value).sources {
                match part {
                    Part::Term('A' | 'B', _) => factors.push(value),
                    _ => pending.extend(Some(value).filter(|_| part.is_data())),
                }
            }
        }
        let number = |value: Value| value.packing.number(recording.bits(value).unwrap() as u64);
        let terms = || factors.chunks(2).map(|pair| number(pair[0]) * number(pair[1]));
        let (sum, scale) = (terms().sum::<f64>(), terms().map(f64::abs).sum::<f64>());
        assert!((sum - number(stored)).abs() <= scale / 200.0, "{sm} {parameters}: {sum} and {}", number(stored));
        // A conversion to tf32 makes a value of its own.
        let input = |value| session.run_from(Source { part: Part::Operand, value }).last().unwrap().value;
        let mut pairs: Vec<_> = factors.chunks(2).map(|pair| [0, 1].map(|it| session.name(input(pair[it])))).collect();
        let b = |k| if parameters.contains("'col'") { format!("b[141][{k}]") } else { format!("b[{k}][141]") };
        let mut expected: Vec<_> = (0..64).map(|k| [format!("a[77][{k}]"), b(k)]).collect();
        pairs.sort();
        expected.sort();
        assert_eq!(pairs, expected, "{sm} {parameters}");
        for &factor in &factors {
            assert!(recording.way(factor).all(|it| recording.bits(it) == recording.bits(factor)), "{sm} {parameters}");
        }
    }
}

#[test]
fn every_view_of_every_instruction_can_be_drawn() {
    for (sm, parameters) in GEMMS {
        let (session, _) = open(&gemm(sm, parameters), "block 0");
        let (recording, mut seen, mut pictures) = (&session.recording, std::collections::HashSet::new(), 0);
        for step in (0..session.end()).filter(|&step| seen.insert(recording.opcode(step).map(|it| it.name()))) {
            let at = Position { step, lane: 31 };
            let tiles =
                [AreaKind::Shared, AreaKind::Tensor, AreaKind::Global].map(|it| session.follow(it, None, at, None));
            let memories = tiles.into_iter().flatten().map(|(tile, _)| session.memory(tile.next_swizzle(), at));
            for page in memories.chain([session.registers(at), session.matrices(at, 1, true)]) {
                for picture in (0..page.grids.len()).filter_map(|grid| page.picture(grid)) {
                    for corner in [[0; 2], picture.size().map(|count| count.saturating_sub(1))] {
                        let label = picture.cell(corner).map_or(0, |cell| cell.label.chars().count());
                        assert!(label <= picture.label_width(), "{}", picture.describe(corner));
                        pictures += usize::from(!picture.describe(corner).is_empty());
                    }
                }
            }
            assert_eq!(session.waits(at).len(), 3);
        }
        assert!(pictures > 100, "{sm} {parameters}: {pictures}");
    }
}

#[test]
fn a_value_is_followed_through_shuffles_packing_and_shared_and_local_memory() {
    let body = "ld.global.u32 %r1, [%x]; shfl.sync.bfly.b32 %r2, %r1, 1, 31, -1;
        .shared .b32 s[32]; .local .b32 own[2]; mov.u32 %r3, s; mad.lo.u32 %r4, %t, 4, %r3; st.shared.u32 [%r4], %r2;
        bar.sync 0; ld.shared.u32 %r5, [s+16]; st.local.u32 [own+4], %r5; ld.local.u32 %r6, [own+4];
        mov.b32 {%h0, %h1}, %r6; mov.b32 %r7, {%h0, %h1}; st.global.u32 [%x], %r7;";
    let (session, at) = open(&kernel("", body, 1), "x[9]");
    let links = trail(&session, "x[9]");
    assert_eq!((at.lane, links[0].value.as_str(), links[0].line), (9, "5", Some(11)));
    let text = Session::trail_text(&links);
    for station in ["ld.local", "s+16 (bank 4)", "thread 4, st.shared", "thread 5, ld.global", "x[5]", "an input"] {
        assert!(text.contains(station), "{station}:\n{text}");
    }
}

#[test]
fn the_trail_says_where_it_ends_early() {
    let function = ".func (.param .b32 out) f() { st.param.b32 [out], 7; ret; }";
    let body = "{ .param .b32 got; call (got), f; ld.param.b32 %r1, [got]; } st.global.u32 [%x], %r1;";
    let links = trail(&open(&kernel(function, body, 1), "x[0]").0, "x[0]");
    assert!(links[0].value == "7" && links.iter().any(|link| link.remark.is_some()), "{links:#?}");
    let (session, _) = open(&kernel("", "ld.acquire.gpu.u32 %r1, [%x]; st.release.gpu.u32 [%x], %r1;", 2), "x[40]");
    assert_eq!(trail(&session, "x[40]").last().unwrap().maker, "an input, or from another block");
}

#[test]
fn steps_go_both_ways_by_instruction_iteration_and_watched_address() {
    let body = "mov.u32 %r1, 0;\nagain: add.u32 %r1, %r1, 3;\nst.global.u32 [%x], %r1;
        setp.lt.u32 %p, %r1, 12; @%p bra again;";
    let (session, at) = open(&kernel("", body, 1), "line 9 #2 lane 6");
    let last_operand = |at: Position| session.operand(at, session.recording.operands(at.step).last().unwrap());
    let stored = |at: Position| session.operand(at, &session.recording.operands(at.step)[0]);
    assert_eq!(session.turn(at), (2, 4));
    let later = session.stepped(at, Stride::Iteration, true).unwrap();
    assert_eq!((session.turn(later).0, session.stepped(later, Stride::Iteration, false)), (3, Some(at)));
    let store = session.stepped(at, Stride::Instruction, true).unwrap();
    assert!([stored(store), last_operand(store)].contains(&"%r1 = 6".to_owned()));
    let address = session.element(&element("x[6]").unwrap()).unwrap().address().unwrap();
    assert_eq!(session.watched(at, address, true), Some(store));
    assert_eq!(session.watched(at, address, false).map(|it| session.turn(it)), Some((1, 4)));
    assert_eq!(session.watched(session.watched(at, address, false).unwrap(), address, false), None);
    let beyond = session.find(&Destination::parse("9 #5").unwrap(), None).unwrap_err();
    assert_eq!(beyond.message, "the warp comes there 4 times");
}

#[test]
fn a_line_opens_in_a_block_and_at_a_lane_that_execute_it() {
    let (session, at) = open(&kernel("", "setp.ne.u32 %p, %r0, 77; @%p ret;\nst.global.u32 [%x], 1;", 4), "line 9");
    assert_eq!(session.place_name(at), "block 2, warp 0, lane 13 (thread 13)");
}

#[test]
fn shared_memory_says_that_a_copy_is_on_its_way() {
    let body = ".shared .align 4 .b32 s[64]; mov.u32 %r1, s; mad.lo.u32 %r1, %t, 4, %r1;
        cp.async.ca.shared.global [%r1], [%x], 4;\ncp.async.wait_all;";
    let (session, at) = open(&kernel("", body, 1), "line 9");
    let page = session.memory(session.follow(AreaKind::Shared, None, at, None).unwrap().0, at);
    let [awaited, beyond] = [0, 1].map(|row| page.picture(0).unwrap().describe([row, 3]));
    assert!(awaited.ends_with("still in flight") && beyond.ends_with("nothing has written it"), "{awaited}; {beyond}");
}

#[test]
fn places_are_read_as_people_write_them() {
    let to = Destination::parse("Block 1, 2  t 37 120#3").unwrap();
    assert_eq!((to.block, to.thread, to.line, to.time), (Some([1, 2, 0]), Some([37, 0, 0]), Some(120), Some(3)));
    assert_eq!(Destination::parse(" c[3, 5] ").unwrap().element, Some(("c".to_owned(), vec![3, 5])));
    for text in ["warp", "warp 1,2", "c[1][2][3]", "lane -1", "99999999999"] {
        assert!(Destination::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_number_is_cut_to_its_room_but_keeps_its_size() {
    let shown = |number: f32| words::compact(Packing::of(PtxType::F32), Some(number.to_bits().into()), 6);
    assert_eq!([0.5, -1.234_567, 1.5e-7, 12_345_678.0].map(shown), ["0.5", "-1.235", "1.5e-7", "1.23e7"]);
    assert_eq!(words::compact(Packing::of(PtxType::F32), None, 6), "?");
}
