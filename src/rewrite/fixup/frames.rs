//! The ranges in `.debug_frame` and `.nv_debug_info_reg_sass`, which are patched in place.

use super::Maps;
use crate::cubin::{Advance, Edits, Frame, LiveRange};

pub fn follow(frames: &[Frame], live_ranges: &[LiveRange], maps: &Maps, edits: &mut Edits) {
    for frame in frames {
        let Some(map) = maps.of(frame.start.code) else { continue };
        let old_start = u64::from(frame.start.offset);
        let start = map.boundary(old_start);
        let end = map.boundary(old_start.saturating_add(frame.length));
        edits.set_u64(frame.section, frame.length_position, end.wrapping_sub(start));
        let mut from = start as u32;
        for step in &frame.steps {
            let to = map.boundary(step.to.into()) as u32;
            edits.set_u32(frame.section, step.position, to.wrapping_sub(from) / Advance::UNIT);
            from = to;
        }
    }
    for range in live_ranges {
        let Some(map) = maps.of(range.code) else { continue };
        for (position, bound) in (range.position..).step_by(size_of::<u32>()).zip(range.bounds) {
            edits.set_u32(range.section, position, map.boundary(bound.into()) as u32);
        }
    }
}
