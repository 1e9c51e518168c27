-- The database of a server at schema version 2: that of stored-1, migrated. Never edit this directory.
PRAGMA auto_vacuum = incremental;
BEGIN TRANSACTION;
CREATE TABLE alerts (
    doc      TEXT NOT NULL,
    id       TEXT NOT NULL UNIQUE AS (doc ->> 'id') STORED,
    machine  TEXT AS (doc ->> 'machine') STORED,
    run      TEXT AS (doc ->> 'run') STORED,
    incident TEXT AS (doc ->> 'incident') STORED,
    time     REAL AS (doc ->> 'time') STORED,
    state    TEXT AS (doc ->> 'state') STORED,
    pause    TEXT AS (doc ->> 'pause') STORED
) STRICT;
INSERT INTO "alerts" VALUES('{"id":"becd4610b2a1ecf18158","time":1790030011.3,"since":1790030011.3,"cause":"path","size":0.006541902765458853,"unit":"rad","cycle":2,"place":[-0.2148376,0.4815048,0.2932426],"message":"j3 was 0.0065 rad from its prediction; 1 of 6 axes passed their thresholds.","machine":"arm","run":"20270102-122153-armja6uz","incident":"becd4610b2a1ecf18158","state":"acknowledged","closed_by":"admin","closed":"2027-01-02T12:21:53.338288831Z","note":"Stopped the cell."}');
CREATE TABLE audit (
    id      INTEGER PRIMARY KEY,
    doc     TEXT NOT NULL,
    machine TEXT AS (doc ->> 'machine') STORED
) STRICT;
INSERT INTO "audit" VALUES(1,'{"time":"2027-01-02T12:21:53.202341057Z","by":"(tellwatt)","action":"create token","detail":"admin (admin)"}');
INSERT INTO "audit" VALUES(2,'{"time":"2027-01-02T12:21:53.203490141Z","by":"admin","action":"set sink","detail":"phone: http://127.0.0.1:35517/…"}');
INSERT INTO "audit" VALUES(3,'{"time":"2027-01-02T12:21:53.20417378Z","by":"admin","action":"change settings","detail":"keep 36500 days and 2 GB; heartbeat \"\""}');
INSERT INTO "audit" VALUES(4,'{"time":"2027-01-02T12:21:53.204978851Z","by":"admin","action":"create token","detail":"read (read)"}');
INSERT INTO "audit" VALUES(5,'{"time":"2027-01-02T12:21:53.205610403Z","by":"admin","action":"add machine","machine":"arm","detail":"Welding cell"}');
INSERT INTO "audit" VALUES(6,'{"time":"2027-01-02T12:21:53.208679871Z","by":"admin","action":"add machine","machine":"ender","detail":"ender"}');
INSERT INTO "audit" VALUES(7,'{"time":"2027-01-02T12:21:53.315703806Z","by":"(tellwatt)","action":"mark run as good","machine":"arm","detail":"20270102-122153-7xikmo7u"}');
INSERT INTO "audit" VALUES(8,'{"time":"2027-01-02T12:21:53.320030349Z","by":"(tellwatt)","action":"train","machine":"arm","detail":"model 0dc77c7879fc0fdfcc7146b1eb7e769421b938400d91a515bfb8623df5986a21 from 20270102-122153-7xikmo7u"}');
INSERT INTO "audit" VALUES(9,'{"time":"2027-01-02T12:21:53.320770363Z","by":"(tellwatt)","action":"arm","machine":"arm","detail":"0dc77c7879fc0fdfcc7146b1eb7e769421b938400d91a515bfb8623df5986a21"}');
INSERT INTO "audit" VALUES(10,'{"time":"2027-01-02T12:21:53.33839488Z","by":"admin","action":"acknowledge","machine":"arm","detail":"alert becd4610b2a1ecf18158: j3 was 0.0065 rad from its prediction; 1 of 6 axes passed their thresholds."}');
INSERT INTO "audit" VALUES(11,'{"time":"2027-01-02T12:21:53.341741791Z","by":"admin","action":"add job","detail":"5ec46b851198/part.gcode"}');
INSERT INTO "audit" VALUES(12,'{"time":"2027-01-02T12:21:53.386347871Z","by":"admin","action":"add machine","machine":"spare","detail":"spare"}');
CREATE TABLE chunks (
    id      INTEGER PRIMARY KEY,
    run     TEXT NOT NULL,
    number  INT  NOT NULL,
    samples BLOB NOT NULL
) STRICT;
INSERT INTO "chunks" VALUES(1,'20270102-122153-3ug3qnjc',7726184512354254853,X'0200059EEF3FA458ACDA41000000000000000048E17A14AE0735400000000000000000EC51B81E852B35400000000000000000010001E17A54A458ACDA419A999999999919400100017F6A64A458ACDA419A999999999919400100011F8573A458ACDA419A999999999919400200059EEF7FA458ACDA410000000000000000E17A14AE4721354000000000000000003333333333333540000000000000000001000146B683A458ACDA419A99999999991940010001931894A458ACDA410000000000001A40010001A8C6A3A458ACDA410000000000001A400100019318B4A458ACDA410000000000001A400200059EEFBFA458ACDA410000000000000000EC51B81E852B35400000000000000000295C8FC2F528354000000000000000000100018195C3A458ACDA410000000000001A400100017F6AD4A458ACDA4133333333333319400100019318E4A458ACDA4133333333333319400201057593E8A458ACDA410000000000000000010000000000F87F010000000000F87F010000000000F87F010000000000F87F0200057593E8A458ACDA410000000000001040010000000000F87F010000000000F87F010000000000F87F010000000000F87F0200059CC4E8A458ACDA410000000000001440010000000000F87F010000000000F87F010000000000F87F010000000000F87F0200058716E9A458ACDA410000000000001840010000000000F87F010000000000F87F010000000000F87F010000000000F87F0200057368E9A458ACDA410000000000001C40010000000000F87F010000000000F87F010000000000F87F010000000000F87F010001E3A5F3A458ACDA4133333333333319400200059EEFFFA458ACDA410000000000000000713D0AD7A3303540000000000000000033333333333335400000000000004E40');
CREATE TABLE goose_db_version (
		id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL,
		is_applied INTEGER NOT NULL,
		tstamp TIMESTAMP DEFAULT (datetime('now'))
	);
INSERT INTO "goose_db_version" VALUES(1,0,1,'2027-01-02 12:21:53');
INSERT INTO "goose_db_version" VALUES(2,1,1,'2027-01-02 12:21:53');
CREATE TABLE machines (
    doc TEXT NOT NULL,
    id  TEXT NOT NULL UNIQUE AS (doc ->> 'id') STORED
) STRICT;
INSERT INTO "machines" VALUES('{"id":"arm","name":"Welding cell","group":"Hall","kind":"robot","devices":[],"collector":"push","created":"2027-01-02T12:21:53.205532307Z","model":"0dc77c7879fc0fdfcc7146b1eb7e769421b938400d91a515bfb8623df5986a21","armed":true,"earlier_models":[""]}');
INSERT INTO "machines" VALUES('{"id":"ender","name":"ender","kind":"printer","devices":[],"collector":"push","created":"2027-01-02T12:21:53.208650257Z","armed":false}');
INSERT INTO "machines" VALUES('{"id":"spare","name":"spare","kind":"printer","devices":[],"collector":"push","created":"2027-01-02T12:21:53.386262083Z","armed":false}');
CREATE TABLE models (
    doc     TEXT NOT NULL,
    id      TEXT NOT NULL UNIQUE AS (doc ->> 'id') STORED,
    created REAL AS (unixepoch(doc ->> 'created', 'subsec')) STORED
) STRICT;
INSERT INTO "models" VALUES('{"id":"0dc77c7879fc0fdfcc7146b1eb7e769421b938400d91a515bfb8623df5986a21","kind":"robot","method":"sar","created":"2027-01-02T12:21:53.318773705Z","by":"(tellwatt)","machine":"arm","runs":["20270102-122153-7xikmo7u"],"description":{"quantity":"j6","unit":"rad","learned":["Each axis is predicted a cycle ahead by a seasonal autoregression, with a period of 78.29 samples, fitted to the last 5 cycles.","A sample is anomalous when 1 or more axes reach these errors: j1 0.0072 rad, j2 0.0064 rad, j3 0.0051 rad, j4 0.0044 rad, j5 0.0058 rad, j6 0.011 rad.","A cycle takes 7.829 s."],"sensitivities":null,"left_out":null},"preview":[{"run":"20270102-122153-7xikmo7u","started":"2026-09-21T19:46:40Z","trained":true,"before":"inconclusive","after":"inconclusive","reason":"This method must watch for a while after each start, stop or gap, and needs a feed as fast as in training. Only 79 % of the work was checked; a clean verdict needs 80 %."}]}');
CREATE TABLE notices (
    run TEXT NOT NULL,
    doc TEXT NOT NULL,
    UNIQUE (run, doc)
) STRICT;
CREATE TABLE outbox (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    sink TEXT NOT NULL,
    doc  TEXT NOT NULL
) STRICT;
CREATE TABLE plots (
    run  TEXT NOT NULL,
    time REAL NOT NULL,
    doc  TEXT NOT NULL,
    UNIQUE (run, time)
) STRICT;
INSERT INTO "plots" VALUES('20270102-122153-armja6uz',1790030011.3,'[{"time":1790030000,"score":0.006691196,"expected":0.00011583129,"measured":0.0001092,"position":[0.0000365,0.1518396,0.4851422],"compared":true,"placed":true},{"time":1790030000.2,"score":0.007156152,"expected":0.00007328145,"measured":0.0000544,"position":[0.000049,0.1519201,0.4852363],"compared":true,"placed":true},{"time":1790030000.4,"score":0.009634713,"expected":-0.0022651234,"measured":-0.0022743,"position":[-0.0017049,0.1532437,0.484649],"compared":true,"placed":true},{"time":1790030000.7,"score":0.016481526,"expected":-0.1371855,"measured":-0.1372279,"position":[-0.096032,0.2391676,0.4450733],"compared":true,"placed":true},{"time":1790030000.8,"score":0.022967808,"expected":-0.19414225,"measured":-0.1941705,"position":[-0.1344526,0.2789525,0.4225866],"compared":true,"placed":true},{"time":1790030001,"score":0.025328085,"expected":-0.2921218,"measured":-0.2921722,"position":[-0.1990257,0.3526825,0.374218],"compared":true,"placed":true},{"time":1790030001.2,"score":0.026762048,"expected":-0.38463002,"measured":-0.384697,"position":[-0.2594599,0.4302972,0.3149559],"compared":true,"placed":true},{"time":1790030001.4,"score":0.030713638,"expected":-0.46820852,"measured":-0.4682125,"position":[-0.3152763,0.5101478,0.2455478],"compared":true,"placed":true},{"time":1790030001.7,"score":0.033845846,"expected":-0.5123851,"measured":-0.5122083,"position":[-0.3277967,0.5802616,0.2346931],"compared":true,"placed":true},{"time":1790030001.8,"score":0.029560784,"expected":-0.5342912,"measured":-0.5342812,"position":[-0.3278246,0.6191391,0.2368444],"compared":true,"placed":true},{"time":1790030002,"score":0.028734861,"expected":-0.5844473,"measured":-0.584565,"position":[-0.3277567,0.6954065,0.2340249],"compared":true,"placed":true},{"time":1790030002.2,"score":0.029396059,"expected":-0.58808345,"measured":-0.5880544,"position":[-0.3277295,0.7003253,0.2334287],"compared":true,"placed":true},{"time":1790030002.4,"score":0.02520247,"expected":-0.5880508,"measured":-0.587965,"position":[-0.3278048,0.7003189,0.2334608],"compared":true,"placed":true},{"time":1790030002.7,"score":0.02875466,"expected":-0.5653552,"measured":-0.5653284,"position":[-0.3277647,0.6687585,0.2358068],"compared":true,"placed":true},{"time":1790030002.8,"score":0.018555533,"expected":-0.5356123,"measured":-0.535663,"position":[-0.3277635,0.621558,0.2367643],"compared":true,"placed":true},{"time":1790030003,"score":0.034823246,"expected":-0.49398884,"measured":-0.4939984,"position":[-0.327783,0.54402,0.2303672],"compared":true,"placed":true},{"time":1790030003.2,"score":0.033790547,"expected":-0.4681283,"measured":-0.4681955,"position":[-0.3139094,0.5215569,0.2388464],"compared":true,"placed":true},{"time":1790030003.4,"score":0.03377915,"expected":-0.3671502,"measured":-0.3671748,"position":[-0.241051,0.4850658,0.2903013],"compared":true,"placed":true},{"time":1790030003.7,"score":0.031578623,"expected":-0.20063731,"measured":-0.2007333,"position":[-0.1289514,0.4428914,0.3456738],"compared":true,"placed":true},{"time":1790030003.8,"score":0.034684166,"expected":-0.13648716,"measured":-0.1364963,"position":[-0.0873059,0.4310433,0.3599681],"compared":true,"placed":true},{"time":1790030004,"score":0.04235776,"expected":-0.016517686,"measured":-0.0164802,"position":[-0.0105904,0.4139344,0.3785304],"compared":true,"placed":true},{"time":1790030004.2,"score":0.040047072,"expected":0.12225685,"measured":0.1222669,"position":[0.0782288,0.4021898,0.38788],"compared":true,"placed":true},{"time":1790030004.4,"score":0.044430073,"expected":0.24135767,"measured":0.2413661,"position":[0.1560859,0.398333,0.3861645],"compared":true,"placed":true},{"time":1790030004.7,"score":0.05554823,"expected":0.42972904,"measured":0.429733,"position":[0.2853555,0.4057258,0.3620829],"compared":true,"placed":true},{"time":1790030004.8,"score":0.0513187,"expected":0.4780361,"measured":0.4781208,"position":[0.3205631,0.4109529,0.3507538],"compared":true,"placed":true},{"time":1790030005,"score":0.051837962,"expected":0.5687892,"measured":0.5688538,"position":[0.3894513,0.4251789,0.321921],"compared":true,"placed":true},{"time":1790030005.2,"score":0.03180329,"expected":0.5952331,"measured":0.5951422,"position":[0.3917324,0.4654092,0.3299057],"compared":true,"placed":true},{"time":1790030005.4,"score":0.024208497,"expected":0.65318984,"measured":0.6531678,"position":[0.3918006,0.5490018,0.339121],"compared":true,"placed":true},{"time":1790030005.7,"score":0.027254466,"expected":0.6979428,"measured":0.6979375,"position":[0.3917791,0.6014797,0.3392456],"compared":true,"placed":true},{"time":1790030005.8,"score":0.025849847,"expected":0.6979428,"measured":0.6979334,"position":[0.3917775,0.6014023,0.3392388],"compared":true,"placed":true},{"time":1790030006,"score":0.026304394,"expected":0.69779205,"measured":0.6978757,"position":[0.3918475,0.6015058,0.3391707],"compared":true,"placed":true},{"time":1790030006.2,"score":0.01324377,"expected":0.679878,"measured":0.6799539,"position":[0.3918597,0.581614,0.3394615],"compared":true,"placed":true},{"time":1790030006.4,"score":0.026236393,"expected":0.6109715,"measured":0.6108563,"position":[0.3917553,0.4901122,0.3337728],"compared":true,"placed":true},{"time":1790030006.7,"score":0.028064707,"expected":0.5637548,"measured":0.5638341,"position":[0.3859982,0.41994,0.3259716],"compared":true,"placed":true},{"time":1790030006.8,"score":0.015038386,"expected":0.5222382,"measured":0.52219,"position":[0.3573104,0.391879,0.3499547],"compared":true,"placed":true},{"time":1790030007,"score":0.027508153,"expected":0.4163914,"measured":0.4164235,"position":[0.2856512,0.3285637,0.3992527],"compared":true,"placed":true},{"time":1790030007.2,"score":0.0320283,"expected":0.30989438,"measured":0.3098937,"position":[0.2143807,0.273486,0.4355532],"compared":true,"placed":true},{"time":1790030007.4,"score":0.03409858,"expected":0.18652788,"measured":0.1865521,"position":[0.1309772,0.2187714,0.4643956],"compared":true,"placed":true},{"time":1790030007.7,"score":0.031274367,"expected":0.01234503,"measured":0.0123278,"position":[0.0089245,0.1556631,0.4847424],"compared":true,"placed":true},{"time":1790030007.8,"score":0.019798601,"expected":-0.00007335817,"measured":-0.000073,"position":[0.0000255,0.1518792,0.4852421],"compared":true,"placed":true},{"time":1790030008,"score":0.018989287,"expected":-0.00017178143,"measured":-0.0001402,"position":[-0.0000886,0.1518846,0.4853583],"compared":true,"placed":true},{"time":1790030008.2,"score":0.03293234,"expected":0.0006661401,"measured":0.0000313,"position":[0.0000038,0.1519002,0.4852689],"compared":true,"placed":true},{"time":1790030008.4,"score":0.100700475,"expected":-0.07401408,"measured":-0.0742814,"position":[-0.0526927,0.1978482,0.465868],"compared":true,"placed":true},{"time":1790030008.7,"score":0.40215036,"expected":-0.23044968,"measured":-0.232384,"position":[-0.1597674,0.3070223,0.4050151],"compared":true,"placed":true},{"time":1790030008.8,"score":0.39408293,"expected":-0.2783814,"measured":-0.2778442,"position":[-0.1898082,0.3416287,0.3819287],"compared":true,"placed":true},{"time":1790030009,"score":0.49418068,"expected":-0.37179583,"measured":-0.3765966,"position":[-0.2542419,0.4231658,0.3206583],"compared":true,"placed":true},{"time":1790030009.2,"score":0.40323648,"expected":-0.4591468,"measured":-0.4614138,"position":[-0.310746,0.5034793,0.2515203],"compared":true,"placed":true},{"time":1790030009.4,"score":0.44596085,"expected":-0.49056977,"measured":-0.4892675,"position":[-0.3277881,0.5347,0.228614],"compared":true,"placed":true},{"time":1790030009.7,"score":0.37398827,"expected":-0.5552793,"measured":-0.5562555,"position":[-0.3277277,0.6550047,0.236423],"compared":true,"placed":true},{"time":1790030009.8,"score":0.3606807,"expected":-0.5799109,"measured":-0.5814484,"position":[-0.3277106,0.6916102,0.2341162],"compared":true,"placed":true},{"time":1790030010,"score":0.311998,"expected":-0.5881855,"measured":-0.5877353,"position":[-0.3276505,0.7002494,0.2333053],"compared":true,"placed":true},{"time":1790030010.2,"score":0.22256765,"expected":-0.588044,"measured":-0.5879954,"position":[-0.327764,0.700264,0.2333088],"compared":true,"placed":true},{"time":1790030010.4,"score":0.08374951,"expected":-0.5884413,"measured":-0.5876731,"position":[-0.3277205,0.7001469,0.2332957],"compared":true,"placed":true},{"time":1790030010.7,"score":0.22178945,"expected":-0.51773274,"measured":-0.5184348,"position":[-0.3277808,0.5920312,0.2353218],"compared":true,"placed":true},{"time":1790030010.8,"score":0.3388406,"expected":-0.4981112,"measured":-0.4964511,"position":[-0.3277683,0.5499157,0.23071],"compared":true,"placed":true},{"time":1790030011,"score":0.3560323,"expected":-0.47593984,"measured":-0.4771614,"position":[-0.320655,0.5258725,0.2324557],"compared":true,"placed":true},{"time":1790030011.2,"score":0.8625786,"expected":-0.3827146,"measured":-0.3809054,"position":[-0.2514634,0.4951111,0.275071],"compared":true,"placed":true},{"time":1790030011.4,"score":1.81237,"expected":-0.275541,"measured":-0.2694148,"position":[-0.1753758,0.4684615,0.3099217],"compared":true,"placed":true},{"time":1790030011.7,"score":3.7000957,"expected":-0.094584644,"measured":-0.0889963,"position":[-0.0572886,0.4403109,0.3423124],"compared":true,"placed":true},{"time":1790030011.8,"score":4.375477,"expected":-0.035037078,"measured":-0.0250024,"position":[-0.0160423,0.434193,0.3477886],"compared":true,"placed":true},{"time":1790030012,"score":5.8351336,"expected":0.10295326,"measured":0.0970953,"position":[0.0626603,0.4270236,0.3510338],"compared":true,"placed":true},{"time":1790030012.2,"score":7.216702,"expected":0.22511342,"measured":0.2188641,"position":[0.143029,0.4263792,0.3437614],"compared":true,"placed":true},{"time":1790030012.4,"score":8.651099,"expected":0.352622,"measured":0.3389973,"position":[0.225737,0.4331174,0.325208],"compared":true,"placed":true},{"time":1790030012.7,"score":10.740351,"expected":0.5163656,"measured":0.4978264,"position":[0.3421104,0.4555763,0.2782699],"compared":true,"placed":true},{"time":1790030012.8,"score":11.322211,"expected":0.5604907,"measured":0.5353898,"position":[0.3712794,0.4639365,0.2621362],"compared":true,"placed":true},{"time":1790030013,"score":12.104509,"expected":0.58852565,"measured":0.5570426,"position":[0.3768266,0.4943857,0.2658209],"compared":true,"placed":true},{"time":1790030013.2,"score":12.265971,"expected":0.6435974,"measured":0.6075826,"position":[0.3769583,0.5778861,0.2765067],"compared":true,"placed":true},{"time":1790030013.4,"score":12.270934,"expected":0.69699085,"measured":0.6479827,"position":[0.376911,0.6339901,0.2769176],"compared":true,"placed":true},{"time":1790030013.7,"score":12.319513,"expected":0.69778705,"measured":0.6482695,"position":[0.3769709,0.6340278,0.2768459],"compared":true,"placed":true},{"time":1790030013.8,"score":12.318869,"expected":0.697844,"measured":0.6479589,"position":[0.3769041,0.6339507,0.2768493],"compared":true,"placed":true},{"time":1790030014,"score":12.325646,"expected":0.68701714,"measured":0.6397382,"position":[0.3770259,0.6231769,0.2771149],"compared":true,"placed":true},{"time":1790030014.2,"score":12.32535,"expected":0.61965615,"measured":0.584405,"position":[0.376921,0.5414289,0.2733384],"compared":true,"placed":true},{"time":1790030014.4,"score":12.304456,"expected":0.5762043,"measured":0.5437062,"position":[0.3769047,0.4687577,0.259666],"compared":true,"placed":true},{"time":1790030014.7,"score":12.212264,"expected":0.48763275,"measured":0.4618296,"position":[0.3197898,0.4014559,0.3193265],"compared":true,"placed":true},{"time":1790030014.8,"score":10.832823,"expected":0.43283623,"measured":0.4181488,"position":[0.2894955,0.3704394,0.346299],"compared":true,"placed":true},{"time":1790030015,"score":9.973965,"expected":0.3256049,"measured":0.3106152,"position":[0.2160338,0.3021316,0.4001432],"compared":true,"placed":true},{"time":1790030015.2,"score":7.7864246,"expected":0.20427197,"measured":0.2034264,"position":[0.1428422,0.2433669,0.4397452],"compared":true,"placed":true},{"time":1790030015.4,"score":5.5432377,"expected":0.076832,"measured":0.0850559,"position":[0.0607755,0.1872678,0.4703447],"compared":true,"placed":true}]');
CREATE TABLE runs (
    doc     TEXT NOT NULL,
    id      TEXT NOT NULL UNIQUE AS (doc ->> 'id') STORED,
    machine TEXT AS (doc ->> 'machine') STORED,
    started REAL AS (unixepoch(doc ->> 'started', 'subsec')) STORED,
    job     TEXT AS (coalesce(doc ->> '$.header.job.name', '')) STORED,
    verdict TEXT AS (coalesce(doc ->> '$.assessment.verdict', '')) STORED,
    good    INT  AS (doc ->> 'good') STORED,
    stored  REAL AS (unixepoch(doc ->> 'stored', 'subsec')) STORED,
    ended   INT  AS (doc ->> 'ended' IS NOT NULL) STORED,
    sealed  INT  AS (doc ->> 'sealed') STORED,
    bytes   INT  AS (doc ->> 'bytes') STORED,
    kept    INT  AS (good OR doc ->> 'trained' OR doc ->> 'alerts' > 0) STORED
) STRICT;
INSERT INTO "runs" VALUES('{"id":"20270102-122153-7xikmo7u","machine":"arm","started":"2026-09-21T19:46:40Z","ended":"2026-09-21T19:47:19Z","stored":"2027-01-02T12:21:53.2166913Z","header":{"kind":"robot","layout":{"joints":6}},"assessment":{"verdict":"inconclusive","coverage":0,"not_checked":["The machine was not armed, so this run was only recorded."]},"alerts":0,"good":true,"trained":true,"recorded":true,"sealed":true,"bytes":29177,"intake":{"collector":"push","sequence":1}}');
INSERT INTO "runs" VALUES('{"id":"20270102-122153-armja6uz","machine":"arm","started":"2026-09-21T22:33:20Z","ended":"2026-09-21T22:33:35.6Z","stored":"2027-01-02T12:21:53.331814903Z","header":{"kind":"robot","layout":{"joints":6}},"model":"0dc77c7879fc0fdfcc7146b1eb7e769421b938400d91a515bfb8623df5986a21","assessment":{"verdict":"tampered","coverage":0.4871,"not_checked":["This method must watch for a while after each start, stop or gap, and needs a feed as fast as in training.","Only 48 % of the work was checked; a clean verdict needs 80 %."],"source":"controller"},"alerts":1,"good":false,"trained":false,"recorded":true,"sealed":true,"bytes":11725,"intake":{"collector":"push","sequence":4}}');
INSERT INTO "runs" VALUES('{"id":"20270102-122153-hu3chhqv","machine":"ender","started":"2026-09-21T17:00:00.999Z","ended":"2026-09-21T17:00:03.999Z","stored":"2027-01-02T12:21:53.354903071Z","header":{"kind":"printer","job":{"name":"part.gcode","hash":"5ec46b85119857abb3188f57ec40a44299383c1eedfbf7e30e91815106bcda5c"}},"assessment":{"verdict":"inconclusive","coverage":0,"not_checked":["The machine was not armed, so this run was only recorded."]},"alerts":0,"good":false,"trained":false,"recorded":true,"sealed":true,"bytes":559,"intake":{"collector":"push","sequence":7}}');
INSERT INTO "runs" VALUES('{"id":"20270102-122153-3ug3qnjc","machine":"ender","started":"2026-09-21T17:00:00.999Z","header":{"kind":"printer","job":{"name":"part.gcode","hash":"5ec46b85119857abb3188f57ec40a44299383c1eedfbf7e30e91815106bcda5c"}},"alerts":0,"good":false,"trained":false,"recorded":false,"sealed":false,"bytes":0,"intake":{"collector":"push","sequence":10}}');
CREATE TABLE sessions (
    hash    BLOB PRIMARY KEY,
    token   TEXT NOT NULL REFERENCES tokens (name) ON DELETE CASCADE,
    expires INT  NOT NULL
) STRICT;
CREATE TABLE singles (
    name TEXT PRIMARY KEY,
    doc  TEXT NOT NULL
) STRICT;
INSERT INTO "singles" VALUES('jobs folder','"jobs"');
INSERT INTO "singles" VALUES('settings','{"heartbeat":"","keep_days":36500,"keep_gigabytes":2}');
INSERT INTO "singles" VALUES('findings cursor','{"Sequence":10,"Stamp":1798892513369116120}');
INSERT INTO "singles" VALUES('samples cursor','{"Sequence":11,"Stamp":1798892513369285102}');
CREATE TABLE sinks (
    doc TEXT NOT NULL,
    id  TEXT NOT NULL UNIQUE AS (doc ->> 'id') STORED
) STRICT;
INSERT INTO "sinks" VALUES('{"id":"phone","url":"http://sink.example/hook","last_sent":"2027-01-02T12:21:53.338977158Z"}');
CREATE TABLE tokens (
    hash BLOB NOT NULL UNIQUE,
    doc  TEXT NOT NULL,
    name TEXT NOT NULL UNIQUE AS (doc ->> 'name') STORED
) STRICT;
INSERT INTO "tokens" VALUES(X'245D54225506F92783DBC0DBE4CD321A92FF4A04D640F05998EB195F99968EAE','{"name":"admin","scope":"admin","created":"2027-01-02T12:21:53.202274267Z"}');
INSERT INTO "tokens" VALUES(X'D8B48B14DEA261D0E08CF08341B49104A0373E40DFDAC3AF42DB471CE8BE9558','{"name":"read","scope":"read","created":"2027-01-02T12:21:53.20493812Z"}');
CREATE INDEX runs_by_time ON runs (started);
CREATE INDEX runs_by_machine ON runs (machine, started);
CREATE INDEX runs_by_verdict ON runs (verdict, started);
CREATE INDEX runs_unsealed ON runs (ended, started) WHERE NOT sealed;
CREATE INDEX chunks_by_run ON chunks (run, id);
CREATE INDEX alerts_by_time ON alerts (time);
CREATE INDEX alerts_by_machine ON alerts (machine, time);
CREATE INDEX alerts_by_run ON alerts (run, time);
CREATE INDEX alerts_by_incident ON alerts (incident, time);
CREATE INDEX alerts_by_state ON alerts (state, machine);
CREATE INDEX alerts_by_pause ON alerts (pause) WHERE pause IS NOT NULL;
CREATE INDEX outbox_by_sink ON outbox (sink, id);
CREATE INDEX audit_by_machine ON audit (machine, id);
ALTER TABLE runs ADD COLUMN job_name TEXT AS (coalesce(nullif(job, ''), doc ->> '$.header.host_job.name', ''));
ALTER TABLE runs ADD COLUMN keywords TEXT AS (concat_ws(' ', id, job_name, doc ->> 'order'));
CREATE INDEX runs_by_keywords ON runs (started, machine, job_name, keywords);
INSERT INTO "goose_db_version" VALUES(3,2,1,'2027-01-08 15:50:00');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('goose_db_version',3);
INSERT INTO "sqlite_sequence" VALUES('outbox',2);
COMMIT;
