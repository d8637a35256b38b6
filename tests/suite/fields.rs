//! Views of the fields of arrays of structs.

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Point {
    x: f32,
    y: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Particle {
    position: [f32; 2],
    mass: f32,
    charge: i16,
    tags: [u8; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Body {
    corners: [Point; 2],
    id: u32,
    centre: Point,
    age: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Marker {
    at: Point,
    id: u32,
}

fn particles(queue: &Queue) -> Array<Particle> {
    let particle = |n: u8| {
        let x = f32::from(n);
        Particle { position: [x, -x], mass: 10.0 + x, charge: -i16::from(n), tags: [n, 100 + n] }
    };
    array(queue, &[0, 1, 2, 3, 4, 5].map(particle))
}

#[test]
fn a_field_is_a_view_with_a_wider_stride() -> Result<()> {
    let particles = particles(&queue());
    let (mass, position) = (particles.field(|p| &p.mass)?, particles.field(|p| &p.position)?);
    assert_eq!((mass.shape(), mass.strides(), mass.offset()), (&[6][..], &[4][..], 2));
    assert_eq!((position.shape(), position.strides()), (&[6, 2][..], &[4, 1][..]));
    assert!(mass.allocation() == particles.allocation());
    assert_eq!(mass.sum().item()?, 75.0);

    // Fields are interleaved, but share nothing, so one is written from another with no temporary.
    let (outcome, report) = strideq::explain(|| mass.assign(&mass + particles.field(|p| &p.position[1])?));
    outcome?;
    assert!(!report.contains("pass 2"), "{report}");
    particles.field(|p| &p.tags[1])?.fill(7)?;
    assert_eq!(
        particles.to_vec()?[4],
        Particle { position: [4.0, -4.0], mass: 10.0, charge: -4, tags: [4, 7] }
    );
    Ok(())
}

#[test]
fn a_field_follows_the_view_that_it_is_taken_from() -> Result<()> {
    let particles = particles(&queue());
    let turned = particles.reshape([2, 3])?.slice(s![..;-1, 1..])?.t();
    assert_eq!(turned.field(|p| &p.charge)?.to_vec()?, [-4, -1, -5, -2]);
    assert_eq!(particles.slice(s![-1])?.field(|p| &p.tags)?.to_vec()?, [5, 105]);
    assert_eq!(particles.slice(s![6..])?.field(|p| &p.position)?.shape(), [0, 2]);
    for fixed in [particles.read_only(), particles.broadcast_to([2, 6])?] {
        refused(fixed.field(|p| &p.mass)?.fill(0.0), ErrorKind::ReadOnly, &["read-only"]);
    }
    Ok(())
}

#[test]
fn nested_arrays_add_axes_and_structs_stay_whole() -> Result<()> {
    let queue = cpu_queue();
    let matrices = array(&queue, &[[[0, 1, 2], [3, 4, 5]], [[6, 7, 8], [9, 10, 11]]]);
    let all = matrices.field(|m| m)?;
    assert_eq!((all.shape(), all.is_c_contiguous()), (&[2, 2, 3][..], true));
    assert_eq!(matrices.field(|m| &m[1])?.to_vec()?, [3, 4, 5, 9, 10, 11]);

    let point = |x| Point { x, y: -x };
    let body = |x| Body { corners: [point(x), point(x + 1.0)], id: 1, centre: point(x + 0.5), age: 2 };
    let bodies = array(&queue, &[body(10.0), body(20.0)]);
    assert_eq!(bodies.field(|b| &b.centre.y)?.to_vec()?, [-10.5, -20.5]);
    let corners = bodies.field(|b| &b.corners)?;
    assert_eq!(corners.to_vec()?, [10.0, 11.0, 20.0, 21.0].map(point));
    assert_eq!(corners.field(|p| &p.x)?.t().to_vec()?, [10.0, 20.0, 11.0, 21.0]);

    let (kind, advice) = (ErrorKind::InvalidArgument, "name its fields");
    refused(bodies.field(|b| &b.centre).map(drop), kind, &["Point", "offset 20", "Body", advice]);
    let markers = array(&queue, &[Marker { at: point(1.0), id: 0 }]);
    refused(markers.field(|m| &m.at).map(drop), kind, &["12 bytes", advice]);
    Ok(())
}

#[test]
fn what_is_not_a_field_is_refused() -> Result<()> {
    let particles = particles(&queue());
    refused(particles.field(|_| &1.0f32), ErrorKind::InvalidArgument, &["reference into", "Particle"]);
    let deep = particles.slice(s![0])?.reshape([1; 64])?;
    refused(deep.field(|p| &p.position), ErrorKind::TooLarge, &["65 axes"]);
    Ok(())
}
