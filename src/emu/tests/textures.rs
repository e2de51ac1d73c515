//! Textures and surfaces, through the kernels of `cubins/arithmetic/texels.cu`.
//!
//! The values are worked out from the programming guide and from pantheonsim's rules for an RTX 3060.

use crate::device::{Call, Context, Geometry};
use crate::emu::number::Integer;
use crate::emu::texture::Addressing::*;
use crate::emu::texture::{Channel, Level, Mipmapping, Object, Sampler, Surface, Texel, Texture};
use crate::emu::{Emulator, Machine};
use crate::files::fixture;

const ARCHS: [&str; 4] = ["sm_70", "sm_80", "sm_90", "sm_120"];
const FLOAT: Texel = Texel { channel: Channel::Float, channels: 1 };
const POINT: Sampler = Sampler {
    addressing: [Clamp; 3],
    is_normalised: false,
    is_linear: false,
    border: [-8.0; 4],
    mipmapping: None,
};
const LINEAR: Sampler = Sampler { is_linear: true, ..POINT };

struct Rig<'a> {
    machine: Machine<'a>,
    arch: &'a str,
    cubin: Vec<u8>,
}

fn on_each_target(test: impl Fn(&mut Rig)) {
    for arch in ARCHS {
        let (emulator, cubin) =
            (Emulator::default(), fixture(&format!("arithmetic/texels.{arch}.cubin")));
        test(&mut Rig { machine: Machine::new(&emulator), arch, cubin });
    }
}

/// 0, 1, 2 and so on.
fn ramp(count: u16) -> Vec<u8> {
    (0..count).flat_map(|n| f32::from(n).to_le_bytes()).collect()
}

fn floats(values: [f32; 4]) -> [u32; 4] {
    values.map(f32::to_bits)
}

impl Rig<'_> {
    fn level(&mut self, texel: Texel, extent: [u32; 3], bytes: &[u8]) -> Level {
        let address = self.machine.allocate(bytes.len(), "texels").unwrap().address;
        self.machine.write(address, bytes).unwrap();
        Level { address: address.0, extent, pitch: u64::from(extent[0]) * texel.bytes() as u64 }
    }

    fn texture(&mut self, texel: Texel, extent: [u32; 3], bytes: &[u8], sampler: Sampler) -> u64 {
        let levels = vec![self.level(texel, extent, bytes)];
        self.machine.textures().create(Object::Texture(Texture { texel, levels, sampler }))
    }

    /// A thread for each of the `places`.
    fn attempt(
        &mut self,
        kernel: &str,
        handle: u64,
        places: &[[u32; 4]],
    ) -> Result<Vec<[u32; 4]>, String> {
        let words = self.machine.allocate(size_of_val(places), "words").unwrap();
        self.machine.write(words.address, bytemuck::cast_slice(places)).unwrap();
        let (module, arguments) = (
            self.machine.load(&self.cubin).unwrap(),
            [handle, words.address.0].map(u64::to_le_bytes),
        );
        let geometry = Geometry::new(1.into(), (places.len() as u32).into(), 0);
        let ending = self.machine.launch(&Call::new(
            module,
            kernel,
            geometry,
            &[&arguments[0], &arguments[1]],
        ));
        ending
            .unwrap_or_else(|error| panic!("{}: {error}", self.arch))
            .map_err(|abort| abort.message)?;
        Ok(bytemuck::pod_collect_to_vec(&self.machine.take(words).unwrap()))
    }

    /// Each case is a place, and the first words of its result.
    #[track_caller]
    fn gives<const N: usize>(&mut self, kernel: &str, handle: u64, cases: &[([u32; 4], [f32; N])]) {
        let results = self.attempt(kernel, handle, &Vec::from_iter(cases.iter().map(|own| own.0)));
        for (ours, (place, expected)) in results.unwrap().into_iter().zip(cases) {
            assert_eq!(
                ours[..N],
                expected.map(f32::to_bits),
                "{kernel} of {place:x?} on {}",
                self.arch
            );
        }
    }
}

fn at(x: f32, y: f32, z: f32) -> [u32; 4] {
    floats([x, y, z, 0.0])
}

#[test]
fn each_shape_finds_its_texels() {
    on_each_target(|rig| {
        let row = rig.texture(FLOAT, [8, 1, 1], &ramp(8), LINEAR);
        rig.gives(
            "fetch",
            row,
            &[([7, 0, 0, 0], [7.0]), ([8, 0, 0, 0], [0.0]), ([!0, 0, 0, 0], [0.0])],
        );
        let plane = rig.texture(Texel { channels: 4, ..FLOAT }, [3, 2, 1], &ramp(24), POINT);
        rig.gives("plane", plane, &[(at(1.9, 1.0, 0.0), [16.0, 17.0, 18.0, 19.0])]);
        rig.gives("plane_last", plane, &[(at(9.0, -3.0, 0.0), [11.0])]);
        rig.gives("plane_shifted", plane, &[([2f32.to_bits(), 0, -2i32 as u32, 1], [12.0])]);
        rig.gives(
            "plane_halves",
            plane,
            &[(at(0.0, 0.0, 0.0), [0x3c00_0000, 0x4200_4000].map(f32::from_bits))],
        );
        rig.gives(
            "gather",
            plane,
            &[
                (at(2.0, 1.0, 0.0), [17.0, 21.0, 9.0, 5.0]),
                (at(0.0, 1.0, 0.0), [13.0, 13.0, 1.0, 1.0]),
            ],
        );
        rig.gives("extent", plane, &[([0; 4], [3, 2].map(f32::from_bits))]);

        let slices = rig.texture(FLOAT, [2, 2, 6], &ramp(24), POINT);
        let one = 1f32.to_bits();
        rig.gives("volume", slices, &[(at(0.5, 1.5, 4.5), [18.0])]);
        rig.gives("layers", slices, &[([one, 0, 2, 0], [9.0]), ([0, one, !0, 0], [22.0])]);
        let directions = [
            (at(4.0, 1.0, -2.0), [1.0]),
            (at(1.0, -4.0, -2.0), [15.0]),
            (at(2.0, 2.0, -2.0), [20.0]),
        ];
        rig.gives("cube", slices, &directions);
        rig.gives("plane", slices, &[(at(1.0, 0.0, 0.0), [1.0, 0.0, 0.0, 0.0])]);
        let own = |handle: u64| [one, 0, 0, handle as u32];
        rig.gives("plane_own", 0, &[(own(plane), [4.0]), (own(row), [0.5]), (own(plane), [4.0])]);
    });
}

#[test]
fn beyond_the_edge_lies_what_the_mode_says() {
    on_each_target(|rig| {
        let modes =
            [(Wrap, [3.0, 1.0]), (Clamp, [0.0, 3.0]), (Mirror, [0.0, 2.0]), (Border, [-8.0; 2])];
        for (mode, [before, after]) in modes {
            let sampler = Sampler { addressing: [mode; 3], is_normalised: true, ..POINT };
            let row = rig.texture(FLOAT, [4, 1, 1], &ramp(4), sampler);
            rig.gives("line", row, &[(at(-0.1, 0.0, 0.0), [before]), (at(1.3, 0.0, 0.0), [after])]);
        }
        let row =
            rig.texture(FLOAT, [4, 1, 1], &ramp(4), Sampler { addressing: [Wrap; 3], ..POINT });
        rig.gives("line", row, &[(at(5.0, 0.0, 0.0), [3.0]), (at(f32::NAN, 0.0, 0.0), [0.0])]);
        // A line is sampled on the edge of its only row.
        let row =
            rig.texture(FLOAT, [4, 1, 1], &ramp(4), Sampler { addressing: [Border; 3], ..LINEAR });
        rig.gives(
            "line",
            row,
            &[(at(2.5, 0.0, 0.0), [-3.0]), (at(f32::INFINITY, 0.0, 0.0), [-8.0])],
        );
    });
}

#[test]
fn the_filter_has_weights_in_256ths_and_formats_of_its_own() {
    on_each_target(|rig| {
        let corners = [0f32, 256.0, 65536.0, 0.0].map(f32::to_le_bytes);
        let square = rig.texture(FLOAT, [2, 2, 1], corners.as_flattened(), LINEAR);
        // 0.3 and 0.7 are 77 and 179 of 256, and 54 of those go to the last corner.
        rig.gives("plane", square, &[(at(0.8, 1.2, 0.0), [23.0 + 125.0 * 256.0])]);
        // Beside 2.75, 0.1 loses its last bit.
        let row = rig.texture(
            FLOAT,
            [2, 1, 1],
            [0.1f32, 2.75].map(f32::to_le_bytes).as_flattened(),
            LINEAR,
        );
        rig.gives("line", row, &[(at(0.5 + 1.0 / 256.0, 0.0, 0.0), [f32::from_bits(0x3de1_ffff)])]);
        let bytes =
            Texel { channel: Channel::Normalised(Integer { bits: 8, signed: false }), channels: 1 };
        let row = rig.texture(bytes, [2, 1, 1], &[0, 255], LINEAR);
        rig.gives("line", row, &[(at(1.0, 0.0, 0.0), [32768.0 / 65535.0])]);
        // Halfway between 1 and the next half, which ties to even would round down.
        let row = rig.texture(
            Texel { channel: Channel::Half, channels: 1 },
            [2, 1, 1],
            &[0, 0x3c, 1, 0x3c],
            LINEAR,
        );
        rig.gives("line", row, &[(at(1.0, 0.0, 0.0), [1.0 + 1.0 / 1024.0])]);

        let levels = vec![
            rig.level(FLOAT, [2, 2, 1], &ramp(4)),
            rig.level(FLOAT, [1, 1, 1], &11f32.to_le_bytes()),
        ];
        let mipmapping = Some(Mipmapping {
            is_linear: true,
            is_anisotropic: false,
            bias: 0.25,
            limits: [0.0, 9.0],
        });
        let texture = Texture { texel: FLOAT, levels, sampler: Sampler { mipmapping, ..POINT } };
        let mipmap = rig.machine.textures().create(Object::Texture(texture));
        rig.gives(
            "plane_level",
            mipmap,
            &[(at(0.9, 0.9, 0.25), [7.0]), (at(0.9, 0.9, 5.0), [11.0])],
        );
        rig.gives("plane", mipmap, &[(at(0.9, 0.9, 0.0), [3.0])]);
    });
}

#[test]
fn a_surface_traps_clamps_or_drops_what_lies_outside() {
    on_each_target(|rig| {
        let level = rig.level(FLOAT, [4, 2, 2], &ramp(16));
        let surface =
            rig.machine.textures().create(Object::Surface(Surface { texel: FLOAT, level }));
        let minus = (-5f32).to_bits();
        rig.gives("store_zero", surface, &[([4, 1, 0, minus], [-5.0]), ([16, 0, 0, minus], [0.0])]);
        rig.gives("load_trap", surface, &[([4, 1, 0, 0], [-5.0]), ([0, 1, 0, 0], [4.0])]);
        rig.gives("load_clamp", surface, &[([64, !0, !0, 0], [10.0, 11.0])]);
        for (kernel, place, complaint) in [
            ("load_trap", [0, 2, 0, 0], "out of bounds: it reaches for byte 0 of row 2"),
            ("load_trap", [2, 0, 0, 0], "misaligned"),
            ("plane", [0; 4], "0x1 is not a texture object"),
        ] {
            let message = rig.attempt(kernel, surface, &[place]).unwrap_err();
            assert!(message.contains(complaint), "{message}");
        }
    });
}
