//! A GPU's product name. HIP has it from libdrm, which looks it up in a table.

use super::Root;
use super::sysfs::Folder;

/// AMD's own packages bring a libdrm, and a table, that take precedence over the distribution's.
const TABLE_FOLDERS: [&str; 3] =
    ["opt/amdgpu/share/libdrm", "usr/share/libdrm", "usr/local/share/libdrm"];

/// What libdrm calls a GPU that its table lacks.
const UNLISTED: &str = "AMD Radeon Graphics";

pub fn product_name(root: &Root, device: &Folder) -> String {
    let table = TABLE_FOLDERS.iter().find_map(|folder| root.folder(folder).text("amdgpu.ids"));
    let name = match table {
        Some(table) => look_up(&table, device),
        None => device.text("product_name"),
    };
    name.unwrap_or_else(|| UNLISTED.to_owned())
}

/// A row is `device, revision, name`.
fn look_up(table: &str, device: &Folder) -> Option<String> {
    let wanted: (u32, u32) = (device.number("device")?, device.number("revision")?);
    table.lines().find_map(|line| {
        let mut fields = line.splitn(3, ',').map(str::trim);
        let mut id = || u32::from_str_radix(fields.next()?, 16).ok();
        ((id()?, id()?) == wanted).then(|| fields.next().map(str::to_owned))?
    })
}
