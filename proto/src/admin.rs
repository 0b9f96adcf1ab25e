//! Ration's API for operators, `ration.admin.v1`.

package!("ration.admin.v1");
