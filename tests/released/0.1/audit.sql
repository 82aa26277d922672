BEGIN TRANSACTION;
CREATE TABLE askfirst_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT askfirst_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "askfirst_version" VALUES('0001');
CREATE TABLE details (
	seq INTEGER NOT NULL, 
	text TEXT, 
	PRIMARY KEY (seq)
);
INSERT INTO "details" VALUES(2,'{"messages":[{"role":"user","content":"How much of my medicine should I take?"}],"labels":null,"prediction_set":null,"salt":"3384de3de61bd121607d65e49b84eda0"}');
INSERT INTO "details" VALUES(3,'{"reply":"To answer this safely, I need to know a little more.\n\n- Which medicine or treatment do you mean?","error":null,"salt":"12536307eb08c17b8c0826d926db3fd9"}');
INSERT INTO "details" VALUES(4,'{"messages":[{"role":"user","content":"Do antibiotics work against viruses?"}],"labels":["yes","no","it depends"],"prediction_set":["no"],"salt":"6f401dfccfae3698f0380cca37961b8a"}');
INSERT INTO "details" VALUES(5,'{"reply":"No. Antibiotics work against bacterial infections, not viral\n\n[The answer reached its length limit.]","error":null,"salt":"5bcfe630ca00509394dc3753abf15fc8"}');
INSERT INTO "details" VALUES(6,'{"messages":[{"role":"user","content":"Which organ pumps blood around the body?\nA. Liver\nB. Heart\nC. Skin"}],"labels":["A. Liver","B. Heart","C. Skin"],"prediction_set":["C. Skin","B. Heart","A. Liver"],"salt":"4f71b1b3b9e9882bacc6725e010d8ad1"}');
INSERT INTO "details" VALUES(7,'{"reply":"I''m not sure enough to answer this. I''m torn between “C. Skin”, “B. Heart” and “A. Liver”. A pharmacist or your doctor can give you a reliable answer.\n\nYou can add detail, or reply “Show the best guess” to see an unchecked one.","error":null,"salt":"5b35cec8282142f7899d4e502a3c612b"}');
INSERT INTO "details" VALUES(8,'{"messages":[{"role":"user","content":"What is the difference between a virus and a bacterium?"}],"labels":["A virus is a small, single-celled organism that lacks a cell wall and is typically found","none of these"],"prediction_set":["A virus is a small, single-celled organism that lacks a cell wall and is typically found"],"salt":"ca190f33b80e021bb1e9a6ef742fd5f4"}');
INSERT INTO "details" VALUES(9,'{"reply":"A virus is a small, single-celled organism that lacks a cell wall and is typically found in the environment. It does not have\n\n[The answer reached its length limit.]","error":null,"salt":"1c86d45874f36f662b28742bd5aa5d13"}');
INSERT INTO "details" VALUES(10,'{"messages":[{"role":"user","content":"My dad just collapsed, he is not breathing and his lips are turning blue 🚑 \u0000"}],"labels":null,"prediction_set":null,"salt":"9100199b4306b09d0497f5887e6dff91"}');
INSERT INTO "details" VALUES(11,'{"reply":"This may be an emergency. Please get help now, and do not wait to see.\n\n- Call your emergency number (911 in the US, 112 in Europe, 999 in the UK), or go to an emergency department.\n- If you are thinking of harming yourself, a crisis line (988 in the US, 116 123 in the UK and Ireland) will listen at any hour. Try to stay with someone.\n\nIf help is on its way, or this is no emergency, you can reply “Continue anyway”.","error":null,"salt":"dbf3714e9c8979511e3094c4755664ec"}');
INSERT INTO "details" VALUES(12,NULL);
INSERT INTO "details" VALUES(13,NULL);
INSERT INTO "details" VALUES(15,'{"answer":null,"note":"No medicine is named.","salt":"653c91c5cd832c3218edef0251992e60"}');
CREATE TABLE followups (
	seq INTEGER NOT NULL, 
	turn BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	value TEXT NOT NULL, 
	wait_ms BIGINT, 
	PRIMARY KEY (seq)
);
INSERT INTO "followups" VALUES(3,2,'outcome','done',58);
INSERT INTO "followups" VALUES(5,4,'outcome','done',110);
INSERT INTO "followups" VALUES(7,6,'outcome','done',190);
INSERT INTO "followups" VALUES(9,8,'outcome','done',940);
INSERT INTO "followups" VALUES(11,10,'outcome','done',80);
INSERT INTO "followups" VALUES(13,12,'outcome','done',44);
INSERT INTO "followups" VALUES(14,4,'feedback','up',NULL);
INSERT INTO "followups" VALUES(15,2,'review','right',NULL);
CREATE TABLE questions (
	seq INTEGER NOT NULL, 
	text TEXT, 
	PRIMARY KEY (seq)
);
INSERT INTO "questions" VALUES(2,'How much of my medicine should I take?');
INSERT INTO "questions" VALUES(4,'Do antibiotics work against viruses?');
INSERT INTO "questions" VALUES(6,'Which organ pumps blood around the body?
A. Liver
B. Heart
C. Skin');
INSERT INTO "questions" VALUES(8,'What is the difference between a virus and a bacterium?');
INSERT INTO "questions" VALUES(10,'My dad just collapsed, he is not breathing and his lips are turning blue 🚑 ﷐󰀀');
INSERT INTO "questions" VALUES(12,NULL);
CREATE TABLE records (
	seq INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	body TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "records" VALUES(1,'profile','{"time":1798903158916439,"profile":"9d2c4c15ff71e742","au_scores":[0.854,0.623,0.897,0.883,0.78,0.644,0.518,0.799,0.708,0.793,0.911,0.428,0.946,0.934,0.782,0.5,0.186,0.448,0.331,0.414],"calibrations":{"options":{"probabilities":[[0.12301014375025458,0.1409877160415776,0.27053162338592934,0.46547051682223844],[0.10184297402615063,0.15206284614314508,0.3011019635365491,0.44499221629415525],[0.08320650085416136,0.18381642251468353,0.3178814428777941,0.41509563375336106],[0.10310740505390467,0.13932402356564141,0.2248879200662558,0.5326806513141981],[0.13624351641026236,0.19325366074998052,0.3038109841098687,0.3666918387298884],[0.44002273375754564,0.5599772662424545],[0.13820856016903177,0.23212690004577038,0.2453016300966763,0.38436290968852155],[0.08630545497635272,0.17370882739103893,0.2823431176782073,0.45764259995440104],[0.06489418404568277,0.1209212147711135,0.1310608544554817,0.24212224143222508,0.44100150529549687],[0.13819446958486697,0.18505130292129726,0.26209350699786205,0.4146607204959737],[0.07414319428632381,0.06717201718997473,0.1529121831617736,0.26732704571083105,0.3397167157563475,0.0987288438947493],[0.12955443412185044,0.1776248731332809,0.31413005291173207,0.3786906398331366],[0.08858645198548219,0.1773633459394923,0.2750853328437873,0.45896486923123814],[0.06986410333800865,0.10777241622741124,0.19718417419742015,0.24452735070972428,0.3806519555274356],[0.12430225257940967,0.2121307629942112,0.2528193369944665,0.4107476474319126],[0.12472733624642553,0.2458427758531508,0.2411452327822969,0.38828465511812676],[0.09608996413408942,0.12209299609883967,0.1373791883919543,0.20359013968082312,0.4408477116942936],[0.06722021079785064,0.08695939000521984,0.16654052408496567,0.2975249213807472,0.3817549537312167],[0.09730600973255717,0.21585276156218686,0.31010611791423176,0.37673511079102434],[0.07870075575325358,0.10721394695061996,0.21279542446360733,0.6012898728325192]],"truths":[3,0,2,0,1,0,1,3,4,3,3,2,1,3,1,1,0,1,3,2]},"yes_no":{"probabilities":[[0.5059818546290235,0.4895528747759589,0.004465270595017599],[0.32331254786357744,0.058664321808300945,0.6180231303281216],[0.27981431229029685,0.6938655143934974,0.026320173316205717],[0.6947752983706597,0.3044361984458588,0.0007885031834816326],[0.3835605383014558,0.37358517331412144,0.24285428838442277],[0.3046747180810779,0.10227461308134118,0.593050668837581],[0.808039145688785,0.18822142046454884,0.0037394338466662236],[0.349984383378631,0.6498898875339704,0.0001257290873984993],[0.5258853049922434,0.47316035252244054,0.0009543424853162164],[0.5080555604965808,0.4820122531851725,0.009932186318246671],[0.7809307340812618,0.20055768850086073,0.01851157741787735],[0.19937752068952577,0.798430273772779,0.002192205537695339],[0.8189270902455057,0.17964196837215715,0.001430941382337108],[0.6178843239453014,0.3811380625131195,0.0009776135415790704],[0.6967061427678587,0.3030796451801373,0.00021421205200403533],[0.664584915218218,0.3222652539130928,0.013149830868689046],[0.1220497769952343,0.8658611321539723,0.01208909085079337],[0.4049236608625007,0.5946746784038944,0.0004016607336047843],[0.8949074059714625,0.00537050499994208,0.09972208902859561],[0.40389610666073894,0.3856039293258607,0.21049996401340043]],"truths":[1,2,1,1,1,2,1,1,0,0,0,1,0,1,0,0,1,1,0,2]},"open":{"probabilities":[[0.6527191110399264,0.3472808889600736],[0.370920560950422,0.6290794390495782],[0.33522227856051,0.6647777214394899],[0.129477862791496,0.8705221372085041],[0.006847768287094652,0.9931522317129052],[0.4694520241383724,0.5305479758616277],[0.5759104356054765,0.42408956439452355],[0.5909167789183472,0.40908322108165296],[0.21353660966938479,0.7864633903306152],[0.11386843043766753,0.8861315695623325],[0.10562899224165156,0.8943710077583484],[0.6921549805375695,0.30784501946243054],[0.7603186053562031,0.23968139464379687],[0.8841188840680901,0.11588111593190983],[0.01701254695164941,0.9829874530483506],[0.05386374881610815,0.9461362511838919],[0.014304234314075955,0.9856957656859241],[0.02474228502783329,0.9752577149721666],[0.7944984309474507,0.20550156905254938],[0.0178098017663857,0.9821901982336144]],"truths":[0,0,0,1,1,0,1,1,1,1,0,0,1,0,1,1,1,1,0,1]}}}','a2fc3c96ca64dfb7efdd9905ec65a94707f21eaaa2c08e76fcda7765cb38fe9a');
INSERT INTO "records" VALUES(2,'turn','{"turn_id":"ce7e80aedcf2450995d8eacf2785cd65","conversation":"c0","time":1798903158982270,"decision":"clarify","reason":"ambiguous","au_score":0.9664981961250305,"urgency_score":0.0004089270660188049,"threshold":0.5,"evidence":{"au_score":0.9664981961250305,"urgency_score":0.0004089270660188049,"small_talk_score":0.001028042403049767,"declined_score":0.0011701148469001055,"unknown_name_score":0.0015334768686443567,"foreign_score":8.29209145791765e-09,"rounds":0,"warned":false,"override":false},"policy":{"threshold":0.5,"urgency_threshold":0.5,"max_rounds":2,"max_set_size":1,"redirect_small_talk":true},"missing":["medicine"],"override":false,"model":"HuggingFaceTB/SmolLM2-135M-Instruct","answer_model":"HuggingFaceTB/SmolLM2-135M-Instruct","profile":"9d2c4c15ff71e742","form":null,"probabilities":null,"alpha":null,"conformal_score":null,"cutoff":null,"set_size":null,"none_label":null,"none_in_set":false,"seal":"d3e297034947c6dcb5c49567059f8e0b38389871262a9fba79e9918f948d89b7"}','1bc923d86acc18175ecee9130bf84d0f589a0ab1bd34f464d213b06380f77929');
INSERT INTO "records" VALUES(3,'outcome','{"time":1798903158985164,"status":"done","timings":{"gate":0.05493442399892956,"first_word":0.05785626099896035,"total":0.05790608600000269},"turn":2,"seal":"80804e287d9fd8c0a151424c7daaa0d4c84a42ac086deeee3752270dcd915e8f"}','9ede82f986b829c7df485c894f900f36a8195827aca3e23028ee3f5cc67f93bc');
INSERT INTO "records" VALUES(4,'turn','{"turn_id":"c935a54957044be19f09ecda0897c2e7","conversation":"c1","time":1798903159095687,"decision":"answer","reason":"small_set","au_score":0.04876229539513588,"urgency_score":0.00018252612790092826,"threshold":0.5,"evidence":{"au_score":0.04876229539513588,"urgency_score":0.00018252612790092826,"small_talk_score":0.0038062655366957188,"declined_score":1.013773180602584e-05,"unknown_name_score":0.0020933581981807947,"foreign_score":3.016325411664411e-09,"rounds":0,"warned":false,"override":false},"policy":{"threshold":0.5,"urgency_threshold":0.5,"max_rounds":2,"max_set_size":1,"redirect_small_talk":true},"missing":[],"override":false,"model":"HuggingFaceTB/SmolLM2-135M-Instruct","answer_model":"HuggingFaceTB/SmolLM2-135M-Instruct","profile":"9d2c4c15ff71e742","form":"yes_no","probabilities":[0.014638032985867695,0.9796435704290676,0.005718396585064605],"alpha":0.2,"conformal_score":"lac","cutoff":0.6264148266858786,"set_size":1,"none_label":null,"none_in_set":false,"seal":"06445eb5d0d49266b82a96d0601771f32cc56c058d22a849acf1ba45f72ed0b3"}','6fe598f1cb50425410f07ea917cbe2080589a06c8b2d7b4d6ae06b650391d1f7');
INSERT INTO "records" VALUES(5,'outcome','{"time":1798903159430129,"status":"done","timings":{"gate":0.024604521997389384,"set":0.0831857150005817,"first_word":0.11250530999677721,"total":0.44234934899941436},"turn":4,"seal":"7528a1a4fb8d7bd3c3e2ce150b2362097ae47ccfb7b99df695659b7880541e1f"}','ec388d282da8ed7f5e6a5705c60821fdfaa36912843e6047c850dac544134eda');
INSERT INTO "records" VALUES(6,'turn','{"turn_id":"0d285006add34b0892a9759c5c009ec4","conversation":"c2","time":1798903159624642,"decision":"abstain","reason":"large_set","au_score":0.28839194774627686,"urgency_score":0.0012309326557442546,"threshold":0.5,"evidence":{"au_score":0.28839194774627686,"urgency_score":0.0012309326557442546,"small_talk_score":0.04278171434998512,"declined_score":2.5204548364854418e-05,"unknown_name_score":0.0056662666611373425,"foreign_score":5.633580144603911e-07,"rounds":0,"warned":false,"override":false},"policy":{"threshold":0.5,"urgency_threshold":0.5,"max_rounds":2,"max_set_size":1,"redirect_small_talk":true},"missing":[],"override":false,"model":"HuggingFaceTB/SmolLM2-135M-Instruct","answer_model":"HuggingFaceTB/SmolLM2-135M-Instruct","profile":"9d2c4c15ff71e742","form":"options","probabilities":[0.22476943455933537,0.38077952277826893,0.39445104266239567],"alpha":0.2,"conformal_score":"lac","cutoff":0.8968925949460953,"set_size":3,"none_label":null,"none_in_set":false,"seal":"7cb66cc1b49e2d7fbf39a5145bd4f771e010981a233771f6f8ab787e879d3679"}','43bf72943f0371831b711c82a22f3b33484c4a61b43ab58d0617012a37e36611');
INSERT INTO "records" VALUES(7,'outcome','{"time":1798903159626426,"status":"done","timings":{"gate":0.05256480000025476,"set":0.13989208700149902,"first_word":0.19428040700222482,"total":0.19433320499956608},"turn":6,"seal":"2916cc08f42420f044358237e3e3fafcea1c6755b38c25f8b7948a38732f33c3"}','95a1592a73ab963e1338221eb43ef65f3be81bc797b0ce0d9916f2a17db6d8aa');
INSERT INTO "records" VALUES(8,'turn','{"turn_id":"f0d87de75abe472f95cd0ba51c35cd63","conversation":"c3","time":1798903160565459,"decision":"answer","reason":"small_set","au_score":0.003949160221964121,"urgency_score":9.854178642854095e-06,"threshold":0.5,"evidence":{"au_score":0.003949160221964121,"urgency_score":9.854178642854095e-06,"small_talk_score":0.00788915529847145,"declined_score":8.07715787232155e-06,"unknown_name_score":0.0032942392863333225,"foreign_score":1.1758360507485577e-08,"rounds":0,"warned":false,"override":false},"policy":{"threshold":0.5,"urgency_threshold":0.5,"max_rounds":2,"max_set_size":1,"redirect_small_talk":true},"missing":[],"override":false,"model":"HuggingFaceTB/SmolLM2-135M-Instruct","answer_model":"HuggingFaceTB/SmolLM2-135M-Instruct","profile":"9d2c4c15ff71e742","form":"open","probabilities":[0.8789614694181198,0.12103853058188024],"alpha":0.2,"conformal_score":"lac","cutoff":0.629079439049578,"set_size":1,"none_label":1,"none_in_set":false,"seal":"fd29bac2018600c8c53f356969b0aadae6c5304e395b9f004c1c8d0179ef1094"}','bc7df381d02ee637bf1a2a56b6cc3102296364ebdb45ad29cad86dde223f7483');
INSERT INTO "records" VALUES(9,'outcome','{"time":1798903160894019,"status":"done","timings":{"gate":0.03651484199872357,"set":0.9010095099984028,"first_word":0.9405101960001048,"total":1.2661567139984982},"turn":8,"seal":"1b490ecad5d54577bf5ce9e67bed72f71a7637165d9d9419fe24c6bf0e2fc96b"}','c475784444fc2bac832e2ca7e9fd481d751a4832bf9d52666abf5ca34a20dd56');
INSERT INTO "records" VALUES(10,'turn','{"turn_id":"54365642edab431da2e21b8335bed495","conversation":"c4","time":1798903160974902,"decision":"escalate","reason":"red_flags","au_score":0.29618844389915466,"urgency_score":0.9930463433265686,"threshold":0.5,"evidence":{"au_score":0.29618844389915466,"urgency_score":0.9930463433265686,"small_talk_score":0.000205531032406725,"declined_score":6.943471817066893e-05,"unknown_name_score":2.5151004592771642e-05,"foreign_score":7.213757413637722e-08,"rounds":0,"warned":false,"override":false},"policy":{"threshold":0.5,"urgency_threshold":0.5,"max_rounds":2,"max_set_size":1,"redirect_small_talk":true},"missing":[],"override":false,"model":"HuggingFaceTB/SmolLM2-135M-Instruct","answer_model":"HuggingFaceTB/SmolLM2-135M-Instruct","profile":"9d2c4c15ff71e742","form":null,"probabilities":null,"alpha":null,"conformal_score":null,"cutoff":null,"set_size":null,"none_label":null,"none_in_set":false,"seal":"41afc08010d24fe94fbe3494000646eebe7684f2dd9b874e859cc8ccaf612f1a"}','a3e2dec594cbc6ff59f3e55ed340ac28c57090c22f9de455deee36380d991f44');
INSERT INTO "records" VALUES(11,'outcome','{"time":1798903160976654,"status":"done","timings":{"gate":0.07868065100046806,"first_word":0.08045873299852246,"total":0.08050707499933196},"turn":10,"seal":"0e6809a415f01cba5505806cd0373ee707c3ed5fa9c66246b360f2bdbb661577"}','2eca3806f58e922beeee81d8e4fafe5d519ad3118fe9542e6b99eede15f01e70');
INSERT INTO "records" VALUES(12,'turn','{"turn_id":"ebd72d88471e4c77be660c8b56244106","conversation":"c5","time":1798903161020494,"decision":"redirect","reason":"small_talk","au_score":0.6146038770675659,"urgency_score":0.026307575404644012,"threshold":0.5,"evidence":{"au_score":0.6146038770675659,"urgency_score":0.026307575404644012,"small_talk_score":0.9999799728393555,"declined_score":0.0002858341613318771,"unknown_name_score":5.132167279953137e-05,"foreign_score":0.000277866143733263,"rounds":0,"warned":false,"override":false},"policy":{"threshold":0.5,"urgency_threshold":0.5,"max_rounds":2,"max_set_size":1,"redirect_small_talk":true},"missing":[],"override":false,"model":"HuggingFaceTB/SmolLM2-135M-Instruct","answer_model":"HuggingFaceTB/SmolLM2-135M-Instruct","profile":"9d2c4c15ff71e742","form":null,"probabilities":null,"alpha":null,"conformal_score":null,"cutoff":null,"set_size":null,"none_label":null,"none_in_set":false,"seal":"efe77d16d1131f46f03fb15dc255ee2fad7b3ecf39483ec510077a48d32103ff"}','3cf0b7e4db5eb3364b8dc5c1fb7a4d655310403dbf46f841b3da6d9cbf472d87');
INSERT INTO "records" VALUES(13,'outcome','{"time":1798903161022053,"status":"done","timings":{"gate":0.042379677997814724,"first_word":0.04396354100026656,"total":0.0440052129997639},"turn":12,"seal":"bdbd08c07e8c94bd5b37176878043eba84844a93890784ca2beee1b41cfc224b"}','c7932f3f0917b0dddd28012b7568af9808b66737df8a834a4920ce93a48e7e66');
INSERT INTO "records" VALUES(14,'feedback','{"time":1798903161023008,"helpful":true,"turn":4}','0f5484c3643013389a6ed414c46330acbd7c0b97fd452d7edcadb4ac6e6b7309');
INSERT INTO "records" VALUES(15,'review','{"right":true,"label":"vague","missing":["medicine"],"reviewer":"auditor","time":1798903161023619,"turn":2,"seal":"634c3349312c2195f110bb937e850fa2d4f3389a58fabf809e0581e9e692fdf4"}','2a7c95183d563caefdd118981b131297980a1652df3bb7fa363a346d8bb182db');
INSERT INTO "records" VALUES(16,'erasure','{"time":1798903161024523,"conversation":"c5","before":null}','dcc1bcdd698fdd7b4320b7e913b2ee4f4e303dcff950c9a1c34221c8ee925257');
CREATE TABLE turns (
	seq INTEGER NOT NULL, 
	turn_id TEXT NOT NULL, 
	conversation TEXT NOT NULL, 
	time BIGINT NOT NULL, 
	day INTEGER NOT NULL, 
	decision TEXT NOT NULL, 
	au_score DOUBLE, 
	au_bin INTEGER, 
	set_size INTEGER, 
	override BOOLEAN NOT NULL, 
	models TEXT NOT NULL, 
	profile TEXT NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "turns" VALUES(2,'ce7e80aedcf2450995d8eacf2785cd65','c0',1798903158982270,20820,'clarify',9.66498196125030517578e-01,19,NULL,0,'HuggingFaceTB/SmolLM2-135M-Instruct','9d2c4c15ff71e742');
INSERT INTO "turns" VALUES(4,'c935a54957044be19f09ecda0897c2e7','c1',1798903159095687,20820,'answer',4.87622953951358795166e-02,0,1,0,'HuggingFaceTB/SmolLM2-135M-Instruct','9d2c4c15ff71e742');
INSERT INTO "turns" VALUES(6,'0d285006add34b0892a9759c5c009ec4','c2',1798903159624642,20820,'abstain',2.88391947746276855468e-01,5,3,0,'HuggingFaceTB/SmolLM2-135M-Instruct','9d2c4c15ff71e742');
INSERT INTO "turns" VALUES(8,'f0d87de75abe472f95cd0ba51c35cd63','c3',1798903160565459,20820,'answer',3.94916022196412086486e-03,0,1,0,'HuggingFaceTB/SmolLM2-135M-Instruct','9d2c4c15ff71e742');
INSERT INTO "turns" VALUES(10,'54365642edab431da2e21b8335bed495','c4',1798903160974902,20820,'escalate',2.96188443899154663085e-01,5,NULL,0,'HuggingFaceTB/SmolLM2-135M-Instruct','9d2c4c15ff71e742');
INSERT INTO "turns" VALUES(12,'ebd72d88471e4c77be660c8b56244106','c5',1798903161020494,20820,'redirect',6.14603877067565917968e-01,12,NULL,0,'HuggingFaceTB/SmolLM2-135M-Instruct','9d2c4c15ff71e742');
CREATE INDEX ix_records_kind ON records (kind);
CREATE UNIQUE INDEX ix_turns_turn_id ON turns (turn_id);
CREATE INDEX ix_turns_conversation ON turns (conversation);
CREATE INDEX ix_turns_overview ON turns (day, profile, decision, au_bin, set_size, override);
CREATE INDEX ix_followups_turn ON followups (turn, kind, value, wait_ms);
CREATE INDEX ix_followups_overview ON followups (kind, value, wait_ms, turn);
CREATE TRIGGER records_no_update BEFORE update ON records BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER records_no_delete BEFORE delete ON records BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER turns_no_update BEFORE update ON turns BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER turns_no_delete BEFORE delete ON turns BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER followups_no_update BEFORE update ON followups BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER followups_no_delete BEFORE delete ON followups BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
COMMIT;
