"""The compiler: passes from the tile TIR that users write to TIR that maps onto Ascend C."""
