"""Tables as people save them: delimited text and workbooks in, CSV out."""
