//! The device's default pool, from which stream-ordered memory comes. It keeps nothing that is freed.

use std::collections::BTreeMap;

use super::Process;
use super::status::{Refused, Served, Status, ensure};
use crate::host::call::Parameters;

pub const DEFAULT_POOL: u64 = 0x1ffd << 32;
/// These are numbered as `CUmemPool_attribute` is. The three before them are switches.
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED: u32 = 5;
const MOST_RESERVED: u32 = 6;
const USED: u32 = 7;
const MOST_USED: u32 = 8;

#[derive(Default)]
pub struct Pool {
    /// Those that the program has set, by their number.
    settings: BTreeMap<u32, u64>,
    /// By address.
    sizes: BTreeMap<u64, u64>,
    used: u64,
    most_reserved: u64,
    most_used: u64,
}

impl Pool {
    pub fn add(&mut self, address: u64, size: u64) {
        self.sizes.insert(address, size);
        self.used += size;
        self.most_reserved = self.most_reserved.max(self.used);
        self.most_used = self.most_used.max(self.used);
    }

    /// It need not be the pool's.
    pub fn remove(&mut self, address: u64) {
        self.used -= self.sizes.remove(&address).unwrap_or(0);
    }
}

impl Process<'_, '_> {
    pub(super) fn pool_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        let plain = name.strip_prefix("cuda").or(name.strip_prefix("cu")).unwrap_or(name);
        let mut attribute =
            || ensure(p.word() == DEFAULT_POOL, Status::InvalidValue).map(|()| (p.int(), p.word()));
        match plain {
            "MemPoolGetAttribute" => {
                let ((number, result), pool) = (attribute()?, &self.memory.pool);
                let setting = pool.settings.get(&number).copied();
                match number {
                    1..RELEASE_THRESHOLD => self.give(result, setting.unwrap_or(1) as u32),
                    RELEASE_THRESHOLD => self.give(result, setting.unwrap_or(0)),
                    RESERVED | USED => self.give(result, pool.used),
                    MOST_RESERVED => self.give(result, pool.most_reserved),
                    MOST_USED => self.give(result, pool.most_used),
                    _ => Err(Refused::Unserved("for this attribute")),
                }
            }
            "MemPoolSetAttribute" => {
                let (number, address) = attribute()?;
                ensure(address != 0, Status::InvalidValue)?;
                let value = match number {
                    ..RELEASE_THRESHOLD => self.guest.read(address, 4)?.int(0).into(),
                    _ => self.guest.read(address, 8)?.word(0),
                };
                let pool = &mut self.memory.pool;
                match (number, value) {
                    (1..=RELEASE_THRESHOLD, _) => _ = pool.settings.insert(number, value),
                    (MOST_RESERVED, 0) => pool.most_reserved = 0,
                    (MOST_USED, 0) => pool.most_used = 0,
                    _ => return Err(Status::InvalidValue.into()),
                }
                Ok(())
            }
            "MemPoolTrimTo" => ensure(p.word() == DEFAULT_POOL, Status::InvalidValue),
            "DeviceGetDefaultMemPool" | "DeviceGetMemPool" => self.give(p.word(), DEFAULT_POOL),
            _ => Err(Refused::Elsewhere),
        }
    }
}
