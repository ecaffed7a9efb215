//! The exchange by which the runtime checks the driver as it starts.

use cuda_sys::CUresult;
use hmac::{Mac, SimpleHmac};
use md2::Md2;
use zluda_common::guard;
use zluda_common::identity::{CUDA_VERSION, PciAddress, Uuid};

use super::{HANDSHAKE, RUNTIME, out};
use crate::core::driver::Driver;
use crate::error::Error;

const KEY: u128 = 0x146addae53a9a752aa0841360bf55a9f;

/// What the answer depends on.
struct Challenge {
    driver_version: u32,
    /// The runtime's version, plus the round: 0, 1 or 2.
    version: u32,
    process: u32,
    thread: u32,
    /// Of the runtime table, the handshake table and [`answer`].
    addresses: [u64; 3],
    time: u64,
    devices: Vec<(Uuid, PciAddress)>,
}

impl Challenge {
    fn response(&self) -> [u8; 16] {
        match self.version % 10 {
            0 => return 0x5c67cb031c184133e8d14c1faa83d38e_u128.to_be_bytes(),
            1 => return 0x5c67cb031c184118e8d14c1faa83d38e_u128.to_be_bytes(),
            _ => {}
        }
        let mut mac =
            SimpleHmac::<Md2>::new_from_slice(&KEY.to_be_bytes()).expect("HMAC takes any key");
        for word in [self.driver_version, self.version, self.process, self.thread] {
            mac.update(&word.to_le_bytes());
        }
        for word in self.addresses.into_iter().chain([self.time]) {
            mac.update(&word.to_le_bytes());
        }
        for (uuid, address) in &self.devices {
            mac.update(&uuid.0);
            for word in [address.domain, address.bus.into(), address.device.into()] {
                mac.update(&word.to_le_bytes());
            }
        }
        mac.finalize().into_bytes().into()
    }
}

pub unsafe extern "C" fn answer(version: u32, time: u64, response: *mut [u8; 16]) -> CUresult {
    guard!("runtime::handshake", (version), || {
        let devices = Driver::get()?.devices.iter();
        let challenge = Challenge {
            driver_version: CUDA_VERSION as u32,
            version,
            process: std::process::id(),
            // SAFETY: `pthread_self` has no preconditions.
            thread: unsafe { libc::pthread_self() } as u32,
            addresses: [RUNTIME.as_ptr() as u64, HANDSHAKE.as_ptr() as u64, HANDSHAKE[1].0 as u64],
            time,
            devices: devices.map(|device| (device.address.uuid(), device.address)).collect(),
        };
        // SAFETY: the runtime passes a valid pointer.
        unsafe { out(response) }?.write(challenge.response())
    })
}

#[test]
fn matches_answers_that_the_runtime_accepts() {
    let device = |n: u8| {
        let uuid = Uuid(std::array::from_fn(|index| 16 * n + index as u8));
        (uuid, PciAddress { domain: 2, bus: 3 + n, device: 1 })
    };
    let response = |driver_version, version, count| {
        let (process, thread, time) = (1000, 2000, 1_700_000_000);
        let (addresses, devices) = ([0x1000, 0x2000, 0x3000], (0..count).map(device).collect());
        let challenge =
            Challenge { driver_version, version, process, thread, addresses, time, devices };
        u128::from_be_bytes(challenge.response())
    };
    assert_eq!(response(13000, 12092, 1), 0xe0f80a0d680c691099f7d4d9f1da6771);
    assert_eq!(response(13050, 13052, 2), 0x1ef41c4e11294f005a8ba5a17374a4bc);
}
