//! The owner, mode and extended attributes of an output.
//!
//! Who may do what comes from the input. All else comes from the file that is replaced, as if that
//! had been written into.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use xattr::FileExt;

use super::destination::OutputFile;
use super::input::InputFile;

const SET_USER_ID: u32 = 0o4000;
const SET_GROUP_ID: u32 = 0o2000;
const ACL: &str = "system.posix_acl_access";
/// Privileges, which were granted to one program and not to its path.
const CAPABILITIES: &str = "security.capability";
/// These vouch for the old content.
const DIGESTS: [&str; 2] = ["security.ima", "security.evm"];

/// Returns what could not be kept, each as the rest of a sentence about the file.
pub(super) fn hand_on(
    new: &File,
    target: &OutputFile,
    like: Option<&InputFile>,
) -> io::Result<Vec<String>> {
    let mut losses = Vec::new();
    if let Some(old) = &target.old {
        losses.extend(keep_owner(new, old)?);
        losses.extend(keep_extended(new, target, like.is_some_and(|input| input.is(old))));
        losses.extend(broken_links(old));
    }
    if let Some(input) = like {
        // With an ACL, the mode's bits for the group are only a mask, and alone would grant more.
        if let Ok(Some(acl)) = input.file.get_xattr(ACL)
            && let Err(error) = new.set_xattr(ACL, &acl)
        {
            losses.push(format!("has the input's mode, but not its ACL: {error}"));
        }
        losses.extend(take_mode(new, &input.metadata)?);
    } else if let Some(old) = &target.old {
        new.set_permissions(Permissions::from_mode(old.mode() & 0o777))?;
    }
    Ok(losses)
}

fn keep_owner(new: &File, old: &Metadata) -> io::Result<Option<String>> {
    // Only root may give a file away, but anyone may choose among their own groups.
    let _ = fchown(new, None, Some(old.gid()));
    let _ = fchown(new, Some(old.uid()), None);
    let owner = |file: &Metadata| format!("{}:{}", file.uid(), file.gid());
    let (before, after) = (owner(old), owner(&new.metadata()?));
    Ok((before != after).then(|| format!("now belongs to {after}, not {before}")))
}

fn keep_extended(new: &File, target: &OutputFile, is_in_place: bool) -> Vec<String> {
    // The folder may have given it an ACL that the old file did not have.
    let _ = new.remove_xattr(ACL);
    let copy = |name: &OsStr| match xattr::get(&target.path, name)? {
        Some(value) if new.get_xattr(name)?.as_ref() != Some(&value) => new.set_xattr(name, &value),
        _ => Ok(()),
    };
    let names = xattr::list(&target.path).into_iter().flatten();
    names
        .filter(|name| !DIGESTS.iter().any(|digest| name == digest))
        .filter(|name| is_in_place || name != CAPABILITIES)
        .filter_map(|name| {
            let error = copy(&name).err()?;
            Some(format!("has lost its attribute {}: {error}", name.display()))
        })
        .collect()
}

fn broken_links(old: &Metadata) -> Option<String> {
    match old.nlink() {
        0 | 1 => None,
        2 => Some("had another hard link, which keeps the old content".to_owned()),
        links => Some(format!("had {} other hard links, which keep the old content", links - 1)),
    }
}

/// A set-ID bit on a file of another owner would hand out that owner's rights.
fn take_mode(new: &File, model: &Metadata) -> io::Result<Option<String>> {
    let (own, mut mode) = (new.metadata()?, model.mode());
    if own.uid() != model.uid() {
        mode &= !SET_USER_ID;
    }
    if own.gid() != model.gid() {
        mode &= !SET_GROUP_ID;
    }
    new.set_permissions(Permissions::from_mode(mode))?;
    let lost = model.mode() & !new.metadata()?.mode() & (SET_USER_ID | SET_GROUP_ID);
    let loss = match lost {
        0 => return Ok(None),
        SET_USER_ID => "set-user-ID bit, since its owner differs",
        SET_GROUP_ID => "set-group-ID bit, since its group differs",
        _ => "set-user-ID and set-group-ID bits, since its owner and group differ",
    };
    Ok(Some(format!("lacks the input's {loss}")))
}
